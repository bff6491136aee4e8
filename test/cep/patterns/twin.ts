/**
 * Row pattern matching as the standard describes it: try each start row, backtrack in preference order, and look
 * everything up in the list of rows matched so far. It shares nothing with the real matcher.
 */

/** Backtracking is exponential for some patterns; such cases are left out. */
export class TooSlow extends Error {}

export function spell(pattern) {
  const all = (separator) => pattern.parts.map(spell).join(separator)
  switch (pattern.kind) {
    case 'text':
    case 'variable':
      return pattern.name
    case 'sequence':
      return `(${all(' ')})`
    case 'alternation':
      return `(${all(' | ')})`
    case 'permute':
      return `PERMUTE(${all(', ')})`
    case 'exclusion':
      return `{- ${spell(pattern.body)} -}`
    case 'repeat':
      return `(${spell(pattern.body)}{${pattern.min},${pattern.max ?? ''}}${pattern.greedy ? '' : '?'})`
    case 'gap':
      return `(${spell(pattern.before)} -> ${pattern.not ? `NOT ${pattern.not} -> ` : ''}${spell(pattern.after)})`
    case 'absence':
      return `(${spell(pattern.before)} -> NOT ${pattern.not})`
  }
}

const ordersOf = (parts) =>
  parts.length === 0
    ? [[]]
    : parts.flatMap((first, place) => ordersOf(parts.toSpliced(place, 1)).map((rest) => [first, ...rest]))

/** The variables that can take the first row of what follows a gap, which the tests never let be empty. */
function firstVariables(pattern) {
  if (pattern.kind === 'variable') return [pattern.name]
  return pattern.kind === 'repeat' ? firstVariables(pattern.body) : pattern.parts.flatMap(firstVariables)
}

/** The best match from `start`, as a list of `{ variable, at, excluded }`, or undefined. */
function matchFrom({ pattern, define, within = Infinity }, rows, start, number, budget) {
  const deadline = rows[start].ts + within
  const inTime = (at) => at < rows.length && rows[at].ts < deadline
  const fits = (variable, at, taken) => define[variable]({ rows, at, number, taken: [...taken, { variable, at }] })

  function match(node, at, taken, excluded, then) {
    if (--budget.steps < 0) throw new TooSlow()
    const inner = (part, from, sofar, next) => match(part, from, sofar, excluded, next)
    const chain = (parts, from, sofar) =>
      parts.length === 0 ? then(from, sofar) : inner(parts[0], from, sofar, (a, t) => chain(parts.slice(1), a, t))
    const firstOf = (options, attempt) => options.reduce((found, option) => found ?? attempt(option), undefined)
    switch (node.kind) {
      case 'text':
        return node.name === '()' || at === (node.name === '^' ? 0 : rows.length) ? then(at, taken) : undefined
      case 'variable':
        if (!inTime(at) || !fits(node.name, at, taken)) return undefined
        return then(at + 1, [...taken, { variable: node.name, at, excluded }])
      case 'sequence':
        return chain(node.parts, at, taken)
      case 'alternation':
        return firstOf(node.parts, (part) => inner(part, at, taken, then))
      case 'permute':
        return firstOf(ordersOf(node.parts), (order) => chain(order, at, taken))
      case 'exclusion':
        return match(node.body, at, taken, true, then)
      case 'repeat': {
        const repeat = (count, from, sofar) => {
          const again = (a, t) => (a === from && count + 1 >= node.min ? then(a, t) : repeat(count + 1, a, t))
          const more = () => (count === node.max ? undefined : inner(node.body, from, sofar, again))
          const stop = () => (count < node.min ? undefined : then(from, sofar))
          return node.greedy ? (more() ?? stop()) : (stop() ?? more())
        }
        return repeat(0, at, taken)
      }
      case 'gap':
        return inner(node.before, at, taken, (from, sofar) => {
          const awaited = (next) => firstVariables(node.after).some((variable) => fits(variable, next, sofar))
          let next = from
          for (; sofar.length > 0 && inTime(next) && !awaited(next); next++) {
            if (node.not && fits(node.not, next, sofar)) return undefined
          }
          return inner(node.after, next, sofar, then)
        })
      case 'absence':
        return inner(node.before, at, taken, (from, sofar) => {
          for (let next = from; inTime(next); next++) if (fits(node.not, next, sofar)) return undefined
          return sofar.length > 0 && deadline <= rows.at(-1).ts ? sofar : undefined
        })
    }
  }
  return match(pattern, start, [], false, (_, taken) => taken)
}

/** Every match in `rows`, as `{ start, number, taken }`. Gives 'error' where AFTER MATCH SKIP has nowhere to go. */
export function findMatches(query, rows) {
  const matches = []
  const budget = { steps: 30_000 }
  for (let start = 0; start < rows.length; ) {
    const number = matches.length + 1
    const taken = matchFrom(query, rows, start, number, budget)
    if (taken) matches.push({ start, number, taken })
    const next = taken?.length ? resumeAfter(query.skip, taken) : start + 1
    if (!(next > start)) return 'error'
    start = next
  }
  return matches
}

function resumeAfter(skip, taken) {
  if (skip === 'PAST LAST ROW') return taken.at(-1).at + 1
  if (skip === 'TO NEXT ROW') return taken[0].at + 1
  const [, end, name] = skip.split(' ')
  return taken.filter(({ variable }) => variable === name).at(end === 'FIRST' ? 0 : -1)?.at
}
