import { errorAt, type Source } from '../../filters/source.js'
import type { Pattern } from './pattern-syntax.js'
import type { Variables } from './variables.js'

/** Bounded quantifiers and PERMUTE are written out in full, so `A{1000}` counts a thousand times. */
const MAX_PATTERN_STEPS = 100_000

/**
 * A pattern as a graph. `next` lists where to go on, best first.
 * `enter` and `leave` bracket a repeat that may take no row: `leave` goes on repeating only if it took one.
 */
export interface Instruction {
  readonly id: number
  readonly kind: 'take' | 'choose' | 'enter' | 'leave' | 'start' | 'end' | 'gap' | 'absence' | 'accept'
  readonly next: Instruction[]
  /** The one that `take` takes, or those that a gap or absence forbids. */
  readonly variables: readonly number[]
  readonly excluded: boolean
}

export interface Program {
  readonly entry: Instruction
  /** By id. Loops aside, each comes after those that it leads to. */
  readonly instructions: readonly Instruction[]
}

type Repeat = Extract<Pattern, { kind: 'repeat' }>

export function compileProgram(pattern: Pattern, variables: Variables, source: Source): Program {
  const builder = new ProgramBuilder(variables, source)
  const entry = builder.build(pattern, builder.add('accept', []))
  return { entry, instructions: builder.instructions }
}

class ProgramBuilder {
  readonly instructions: Instruction[] = []
  private readonly variables: Variables
  private readonly source: Source
  private excluded = false
  private steps = 0
  /** The outermost repeat or PERMUTE being written out, which is to blame if the pattern grows too large. */
  private expanding: Pattern | undefined

  constructor(variables: Variables, source: Source) {
    this.variables = variables
    this.source = source
  }

  add(kind: Instruction['kind'], next: Instruction[], variables: number[] = []): Instruction {
    const instruction = { id: this.instructions.length, kind, next, variables, excluded: this.excluded }
    this.instructions.push(instruction)
    return instruction
  }

  /** The way into `pattern`, given what follows it. */
  build(pattern: Pattern, next: Instruction): Instruction {
    this.checkSize(++this.steps, pattern)
    switch (pattern.kind) {
      case 'variable':
        return this.add('take', [next], [this.variables.numberOf(pattern)])
      case 'sequence':
        return this.sequence(pattern.parts, next)
      case 'alternation':
        return this.choose(pattern.parts.map((part) => this.build(part, next)))
      case 'exclusion':
        return this.exclude(pattern.body, next)
      case 'permute':
        return this.expand(pattern, () => this.permute(pattern.parts, next))
      case 'repeat':
        return this.expand(pattern, () => this.repeat(pattern, next))
      case 'gap':
      case 'absence': {
        if (pattern.kind === 'absence' && next.kind !== 'accept') {
          throw errorAt(this.source, pattern.at, 'a NOT with no step after it must end the whole pattern')
        }
        const forbidden = pattern.forbidden.map((name) => this.variables.numberOf(name))
        return this.add(pattern.kind, [next], forbidden)
      }
      default:
        return this.add(pattern.kind, [next])
    }
  }

  private checkSize(steps: number, pattern: Pattern): void {
    if (steps <= MAX_PATTERN_STEPS) return
    const reason = `written out, the pattern has over ${MAX_PATTERN_STEPS} steps; use a shorter PERMUTE or smaller bounds, or count rows in DEFINE with count(A.*)`
    throw errorAt(this.source, (this.expanding ?? pattern).at, reason)
  }

  private sequence(parts: readonly Pattern[], next: Instruction): Instruction {
    return parts.reduceRight((rest, part) => this.build(part, rest), next)
  }

  private choose(options: Instruction[]): Instruction {
    return this.add('choose', options)
  }

  private exclude(body: Pattern, next: Instruction): Instruction {
    const outer = this.excluded
    this.excluded = true
    const entry = this.build(body, next)
    this.excluded = outer
    return entry
  }

  private expand(pattern: Pattern, build: () => Instruction): Instruction {
    const outer = this.expanding
    this.expanding ??= pattern
    const entry = build()
    this.expanding = outer
    return entry
  }

  private repeat({ body, min, max, greedy }: Repeat, exit: Instruction): Instruction {
    const options = (more: Instruction) => (greedy ? [more, exit] : [exit, more])
    const guarded = mayBeEmpty(body)
    // Once the least number of repeats is reached, one that takes no row is the last.
    const once = (count: number, rest: Instruction) =>
      guarded && count >= min
        ? this.add('enter', [this.build(body, this.add('leave', [rest, exit]))])
        : this.build(body, rest)
    const copies = max === Infinity ? Math.max(min, 1) : max
    const loop = max === Infinity ? this.choose([]) : undefined
    let entry = once(copies, loop ?? exit)
    loop?.next.push(...options(entry))
    for (let count = copies - 1; count >= min; count--) {
      entry = this.choose(options(entry))
      if (count > 0) entry = once(count, entry)
    }
    for (let count = min - 1; count > 0; count--) entry = once(count, entry)
    return entry
  }

  /**
   * The standard prefers orders alphabetically, and tries every way to match one order before the next.
   * So orders may share a first part only if it can match in one way; they may always share their ends.
   */
  private permute(parts: readonly Pattern[], next: Instruction): Instruction {
    const built = new Map<string, Instruction[]>()
    const ordersOf = (left: readonly number[]): Instruction[] => {
      if (left.length === 0) return [next]
      const known = built.get(left.join())
      if (known !== undefined) return known
      const orders = left.flatMap((first) => {
        const part = parts[first]!
        const rests = ordersOf(left.filter((other) => other !== first))
        return (part.kind === 'variable' ? [this.choose(rests)] : rests).map((rest) => this.build(part, rest))
      })
      built.set(left.join(), orders)
      return orders
    }
    this.checkSize(2 ** parts.length, parts[0]!)
    return this.choose(ordersOf([...parts.keys()]))
  }
}

export function mayBeEmpty(pattern: Pattern): boolean {
  switch (pattern.kind) {
    case 'variable':
      return false
    case 'sequence':
    case 'permute':
      return pattern.parts.every(mayBeEmpty)
    case 'alternation':
      return pattern.parts.some(mayBeEmpty)
    case 'repeat':
      return pattern.min === 0 || mayBeEmpty(pattern.body)
    case 'exclusion':
      return mayBeEmpty(pattern.body)
    default:
      return true
  }
}

/** For each variable, the fewest rows that a match can have before a row is tried as that variable. */
export function fewestRowsBefore({ entry, instructions }: Program, { names }: Variables): number[] {
  const fewest = names.map(() => Infinity)
  const rowsBefore = instructions.map((instruction) => (instruction === entry ? 0 : Infinity))
  for (const { id, kind, next, variables } of instructions.toReversed()) {
    const rows = rowsBefore[id]!
    for (const variable of variables) fewest[variable] = Math.min(fewest[variable]!, rows)
    for (const option of next) rowsBefore[option.id] = Math.min(rowsBefore[option.id]!, rows + Number(kind === 'take'))
  }
  return fewest
}
