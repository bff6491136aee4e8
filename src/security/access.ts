import { covers } from '../filters/covering/covers.js'
import { compileFilter, type Filter } from '../filters/filter.js'
import { printLiteral } from '../filters/printer.js'
import { CovercastError } from '../protocol/errors.js'
import { ANY_TYPE, REPLY_TYPE, RETAINED_TYPE, takesType } from '../protocol/names.js'
import { type Askers, isUnrestricted, type Principal, type Rule } from '../protocol/principal.js'

const SYSTEM_TYPES = '$sys.*'
const NOTHING = compileFilter('FALSE')

export function forbidden({ name }: Principal, what: string): CovercastError {
  return new CovercastError('forbidden', `The grant of "${name}" does not allow ${what}.`)
}

export function overQuota({ name }: Principal, most: string): CovercastError {
  return new CovercastError('limit', `The grant of "${name}" allows at most ${most} at one broker.`)
}

/** For the reason why one event of a batch was refused, which travels as text alone. */
export function isForbidding(reason: string): boolean {
  return /^The grant of ".*" does not allow /.test(reason)
}

/** Both filters at once. Each is compiled alone first, so that neither can reach outside its brackets. */
export function both(first: string, second: string): string {
  return second === '' ? first : `${bracketed(first)} AND ${bracketed(second)}`
}

/** The line break ends a comment. Different texts stay different, as a leaf's filters are withdrawn by their text. */
function bracketed(filter: string): string {
  return `(${compileFilter(filter).expression.end === 0 ? 'TRUE ' : ''}${filter}\n)`
}

function either(filters: readonly string[]): string {
  if (filters.some((filter) => filter.trim() === '')) return ''
  return filters.length === 1 ? filters[0]! : filters.map(bracketed).join(' OR ')
}

function appliesTo({ type: named }: Rule, type: string): boolean {
  return named === SYSTEM_TYPES ? type.startsWith('$sys.') : takesType(named, type)
}

function isType(type: string, filter: string): string {
  return both(`$type = ${printLiteral(type)}`, filter)
}

/** The events of a type, or of `*`, that the rules allow: '' for all, undefined for none. */
function allowedBy(rules: readonly Rule[], type: string): string | undefined {
  if (type === RETAINED_TYPE) return allowedBy(rules, ANY_TYPE)
  const filters = rules.flatMap((rule) => {
    if (appliesTo(rule, type)) return rule.filter
    return type === ANY_TYPE && takesType(ANY_TYPE, rule.type) ? isType(rule.type, rule.filter) : []
  })
  return filters.length > 0 ? either(filters) : undefined
}

/** What one holder may do. */
export class Access {
  readonly principal: Principal
  private readonly broker: Principal | undefined
  private readonly publishFilters = new Map<string, Filter>()

  /** `broker` is the holder that the checking broker is. */
  constructor(principal: Principal, broker?: Principal) {
    this.principal = principal
    this.broker = broker
  }

  /** The subjects of the replies to its requests start with this, so that nobody else can read them. */
  get replyPrefix(): string {
    const { kind, id, name } = this.principal
    if (kind === 'leaf') return `${name}/`
    return this.broker?.kind === 'leaf' ? `${this.broker.name}/${id}/` : `${id}/`
  }

  /** The filter for the events of the type that it may read: '' for all, undefined for none. */
  readable(type: string): string | undefined {
    const { principal } = this
    if (isUnrestricted(principal)) return ''
    if (type === REPLY_TYPE) return `starts_with($subject, ${printLiteral(this.replyPrefix)})`
    return allowedBy(principal.rights.subscribe, type)
  }

  /** The filter for the events of the type that it may publish: '' for all, undefined for none. */
  writable(type: string): string | undefined {
    const { kind, rights } = this.principal
    if (isUnrestricted(this.principal) || (kind === 'leaf' && type.startsWith('$sys.'))) return ''
    // The subject of a reply cannot be guessed, so only one who got the request can answer it.
    if (type === REPLY_TYPE) return rights.subscribe.length > 0 ? '' : undefined
    return allowedBy(rights.publish, type)
  }

  /** As `writable`, compiled. True stands for all, and false for none. */
  publishFilter(type: string): Filter | boolean {
    const text = this.writable(type)
    if (!text) return text === ''
    if (!this.publishFilters.has(text)) this.publishFilters.set(text, compileFilter(text))
    return this.publishFilters.get(text)!
  }

  /** The filter for all that it may read of these types. Throws if there is one of which it may read nothing. */
  scope(types: readonly string[]): string {
    const scopes = types.map((type) => {
      const scope = this.readable(type)
      if (scope === undefined) throw forbidden(this.principal, `reading "${type}"`)
      return scope
    })
    if (new Set(scopes).size === 1) return scopes[0]!
    const typed = (type: string, scope: string): string =>
      type === ANY_TYPE ? both("NOT starts_with($type, '$')", scope) : isType(type, scope)
    return either(types.map((type, index) => typed(type, scopes[index]!)))
  }

  /** The part of a subscription that it may read. Throws if that is nothing, which would otherwise look like silence. */
  narrow(types: readonly string[], filter: string): string {
    const scope = this.scope(types)
    const narrowed = both(filter, scope)
    if (scope !== '' && matchesNothing(narrowed) && !matchesNothing(filter)) {
      const allowed = scope.replaceAll('\n', '')
      throw forbidden(this.principal, `any event that this filter matches: it allows only those where ${allowed}`)
    }
    return narrowed
  }

  /** Whether it may read every event of these types that the filter matches. Doubt answers no. */
  readsAll(types: readonly string[], filter: string): boolean {
    return types.every((type) => {
      const scope = this.readable(type)
      if (!scope) return scope === ''
      // Under these names come events of many a `$type`.
      const isMixed = type === ANY_TYPE || type === RETAINED_TYPE || type === SYSTEM_TYPES
      return covers(compileFilter(scope), compileFilter(isMixed ? filter : isType(type, filter)))
    })
  }
}

export function matchesNothing(filter: string): boolean {
  return covers(NOTHING, compileFilter(filter))
}

export function narrowedFor(askers: Askers, types: readonly string[], filter: string): string {
  return askers.reduce((narrowed, principal) => new Access(principal).narrow(types, narrowed), filter)
}

export function owns(askers: Askers, owners: readonly { id: string }[]): boolean {
  return askers.every((asker) => isUnrestricted(asker) || owners.some(({ id }) => id === asker.id))
}

export function checkOwns(askers: Askers, owners: Askers, what: string): void {
  const stranger = askers.find((asker) => !owns([asker], owners))
  if (stranger) throw forbidden(stranger, `the use of ${what}, which was made under another grant`)
}
