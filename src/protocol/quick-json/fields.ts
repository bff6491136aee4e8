import { type Json, parseJson } from '../json.js'
import { isAsciiText, JsonShape } from './shape.js'

/**
 * Checks that a text is JSON, throwing SyntaxError as `parseJson` does, and gives a value whose wanted fields are as
 * `parseJson` gives them. Other fields are usually left out, but may be there.
 */
export type FieldReader = (json: string) => Json

/** Every key is compared with each wanted name. */
const MAX_NAMES = 32
/** Matching keeps a stack that grows with the text. */
const MAX_LENGTH = 1_000_000
const MAX_SHAPES = 4

/** Learning a shape costs as much as thousands of events, so each try waits for more misses than the one before. */
const FIRST_WAIT = 8
const LONGEST_WAIT = 500_000
/** A long text counts as several misses, since it took as long to parse. */
const MISS_CHARACTERS = 1024

/** A hit earns one credit and a miss costs two. In debt, events go straight to parseJson for a while. */
const MAX_CREDIT = 64
const EVENTS_TO_SIT_OUT = 31

/**
 * A quicker `parseJson` for whoever needs only some top-level fields, or none; undefined stands for all. It learns the
 * shapes of the events that it reads, so keep one for each stream of similar events.
 */
export function fieldReader(fields: Iterable<string> | undefined): FieldReader {
  const learner = shapeLearner(fields)
  return learner ? (json) => learner.read(json) : parseJson
}

/** What a `fieldReader` works by. Undefined where it would just parse. */
export function shapeLearner(fields: Iterable<string> | undefined): ShapeLearner | undefined {
  const wanted = new Set(fields)
  return fields === undefined || wanted.size > MAX_NAMES || wanted.has('__proto__')
    ? undefined
    : new ShapeLearner(wanted)
}

export class ShapeLearner {
  /** Those that hit move toward the front. */
  private shapes: JsonShape[] = []
  private credit = 0
  private sittingOut = 0
  private misses = 0
  private wait = FIRST_WAIT

  private readonly readsBytes: boolean

  constructor(private readonly wanted: ReadonlySet<string>) {
    this.readsBytes = [...wanted].every(isAsciiText)
  }

  /**
   * As `read`, from valid UTF-8 with a character for each byte, and only if it has a shape that is known. So what this
   * accepts is only a few levels deep.
   */
  skim(bytes: string): Json | undefined {
    if (this.credit === 0 || !this.readsBytes || bytes.length > MAX_LENGTH) return undefined
    const found = this.scan(bytes, true)
    if (found === undefined) this.credit--
    else if (this.credit < MAX_CREDIT) this.credit++
    return found
  }

  read(json: string): Json {
    if (json.length > MAX_LENGTH) return parseJson(json)
    const isTried = this.sittingOut === 0
    const found = isTried ? this.scan(json) : undefined
    if (found !== undefined) {
      if (this.credit < MAX_CREDIT) this.credit++
      return found
    }
    const whole = parseJson(json)
    this.misses += Math.ceil(json.length / MISS_CHARACTERS)
    if (!isTried) this.sittingOut--
    else if (this.misses >= this.wait) this.learn(whole)
    else if (this.credit >= 2) this.credit -= 2
    else if (this.shapes.length > 0) this.sittingOut = EVENTS_TO_SIT_OUT
    return whole
  }

  private scan(json: string, isBytes = false): Json | undefined {
    const { shapes } = this
    for (let at = 0; at < shapes.length; at++) {
      const shape = shapes[at]!
      const found = shape.read(json, isBytes)
      if (found === undefined) continue
      if (at > 0) {
        shapes[at] = shapes[at - 1]!
        shapes[at - 1] = shape
      }
      return found
    }
    return undefined
  }

  private learn(sample: Json): void {
    this.misses = 0
    this.wait = Math.min(this.wait * 4, LONGEST_WAIT)
    const shape = JsonShape.of(sample, this.wanted)
    if (shape) this.shapes = [shape, ...this.shapes].slice(0, MAX_SHAPES)
  }
}
