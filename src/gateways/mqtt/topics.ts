import { printLiteral } from '../../filters/printer.js'
import { CovercastError } from '../../protocol/errors.js'
import { ANY_TYPE, typeSchema } from '../../protocol/names.js'
import { both } from '../../security/access.js'

/** Holds the topics whose first level cannot be a type, such as `/a` and `$aws/a`. The subject is the whole topic. */
const OTHER_TYPE = 'mqtt.other'
/** Each level after a `+` is a condition of its own. */
const WILD_LEVELS_LIMIT = 256
const IMPLIED_LEVELS = 12
const SHARED = /^\$share\/([^/+#]+)\/(.+)$/s
const NOT_IN_TOPICS = /[+#\0]/

export interface Place {
  type: string
  subject: string | undefined
}

export interface Selector {
  type: string
  filter: string
  /** What the keys of its retained copies start with. */
  keyPrefix: string
}

function isType(level: string): boolean {
  if (level.startsWith('$') && !level.startsWith('$sys.')) return false
  return level !== ANY_TYPE && level !== OTHER_TYPE && typeSchema.safeParse(level).success
}

const isBareType = (pattern: string): boolean => !/[/+#]/.test(pattern) && isType(pattern)

export function isTopic(topic: string): boolean {
  return topic !== '' && !NOT_IN_TOPICS.test(topic)
}

/** A device's topics mostly share their first level, so `lastType` is not checked again. */
export function placeOf(topic: string, lastType?: string): Place {
  const slash = topic.indexOf('/')
  const first = slash < 0 ? topic : topic.slice(0, slash)
  const isKnown = first === lastType && first !== OTHER_TYPE
  if (!isKnown && !isType(first)) return { type: OTHER_TYPE, subject: topic }
  return { type: isKnown ? lastType : first, subject: slash < 0 ? undefined : topic.slice(slash + 1) }
}

/** Other publishers' types and subjects may hold characters that a topic may not. Those are percent-encoded. */
export function topicOf(type: string, subject: string | undefined): string {
  const topic = subject === undefined ? type : type === OTHER_TYPE && subject ? subject : `${type}/${subject}`
  return isTopic(topic) ? topic : [...topic].map((each) => (isTopic(each) ? each : encodeURIComponent(each))).join('')
}

/** The topic under which a subscription gets an event. It always matches the subscription's filter. */
export function topicFor(topicFilter: string, type: string, subject: string | undefined): string {
  const isBare = topicFilter.endsWith(type) && splitShare(topicFilter).pattern === type && type !== OTHER_TYPE
  return topicOf(type, isBare ? undefined : subject)
}

/** Takes `$share/NAME/` off a topic filter. */
export function splitShare(topicFilter: string): { share: string | undefined; pattern: string } {
  if (!topicFilter.startsWith('$share/')) return { share: undefined, pattern: topicFilter }
  const [, share, pattern] = SHARED.exec(topicFilter) ?? []
  if (!pattern) throw badFilter('a shared subscription is written $share/NAME/FILTER')
  return { share, pattern }
}

/** The events whose topics match the pattern, and whose data matches the content filter. */
export function selectorOf(pattern: string, content = ''): Selector {
  const selector = topicSelector(checkedLevels(pattern))
  // Both are compiled, so that a bad content filter is refused before anything is stored.
  return content.trim() === '' ? selector : { ...selector, filter: both(content, selector.filter || 'TRUE') }
}

/** The filter for the retained copies of what a selector matches. */
export function retainedFilter({ type, filter }: Selector): string {
  return type === ANY_TYPE ? filter : both(`$type = ${printLiteral(type)}`, filter)
}

function checkedLevels(pattern: string): string[] {
  if (pattern === '' || pattern.includes('\0')) throw badFilter('it is empty, or holds a null character')
  const levels = pattern.split('/')
  const isSound = (level: string, at: number): boolean =>
    level === '+' || (level === '#' ? at === levels.length - 1 : !/[+#]/.test(level))
  if (!levels.every(isSound)) throw badFilter('a wildcard takes a whole level, and "#" comes last')
  if (levels.includes('+') && levels.length - levels.indexOf('+') > WILD_LEVELS_LIMIT)
    throw new CovercastError('limit', `A topic filter has at most ${WILD_LEVELS_LIMIT} levels from its first "+".`)
  return levels
}

function topicSelector(levels: string[]): Selector {
  const [first, ...rest] = levels as [string, ...string[]]
  if (first !== '+' && first !== '#') {
    // A query's name alone takes all its results, whatever subjects they kept from its input.
    if (isBareType(levels.join('/')))
      return { type: first, filter: '$subject IS NULL OR $query IS NOT NULL', keyPrefix: first }
    const [type, subject] = isType(first) ? [first, rest] : [OTHER_TYPE, levels]
    const [start] = subject.join('/').split(/\/?[+#]/, 1)
    return { type, filter: subjectConditions(subject).join(' AND '), keyPrefix: start ? `${type}\n${start}` : type }
  }
  const other = printLiteral(OTHER_TYPE)
  const typed = [`$type <> ${other}`, ...subjectConditions(first === '#' ? levels : rest)]
  // A wildcard in the first level matches no topic that starts with "$".
  const untyped = [`$type = ${other}`, "$subject NOT LIKE '$%'", ...subjectConditions(levels)]
  return { type: ANY_TYPE, filter: `${typed.join(' AND ')} OR ${untyped.join(' AND ')}`, keyPrefix: '' }
}

/**
 * Equalities, prefixes and ranges only, since those are what the index and covering understand. Levels are spelt out even
 * where the start implies them, so that `+/temp` is seen to cover `pump7/temp`.
 */
function subjectConditions(pattern: string[]): string[] {
  if (pattern.length === 0) return ['$subject IS NULL']
  const isOpen = pattern.at(-1) === '#'
  const levels = isOpen ? pattern.slice(0, -1) : pattern
  if (levels.length === 0) return []
  const plus = levels.includes('+') ? levels.indexOf('+') : levels.length
  const start = levels.slice(0, plus)
  const exact = `$subject = ${printLiteral(start.join('/'))}`
  const head = plus < levels.length ? isUnder(start) : isOpen ? `(${exact} OR ${isUnder(start)})` : exact
  const named = levels.flatMap((level, at) => {
    const isSpelt = at > plus || (at > 0 && at < IMPLIED_LEVELS)
    return isSpelt && level !== '+' ? `split_part($subject, '/', ${at + 1}) = ${printLiteral(level)}` : []
  })
  const depth = `cardinality(split($subject, '/')) ${isOpen ? '>=' : '='} ${levels.length}`
  return [...(plus > 0 ? [head] : []), ...named, depth]
}

function isUnder(levels: string[]): string {
  // No level holds a "#", so it is free to be the escape.
  const prefix = levels.join('/').replace(/[%_]/g, '#$&')
  return `$subject LIKE ${printLiteral(`${prefix}/%`)}${prefix.includes('#') ? " ESCAPE '#'" : ''}`
}

function badFilter(reason: string): CovercastError {
  return new CovercastError('bad_topic_filter', `Bad topic filter: ${reason}.`)
}
