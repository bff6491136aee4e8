import type { Instruction, Program } from './program.js'

/** Where a partial match stands between two rows. */
export interface State {
  /** The same whenever the pattern is compiled, so saved state can refer to it. */
  readonly id: number
  /** What the next row may be, best first. Options worse than ending the match here are left out. */
  readonly edges: readonly Edge[]
  readonly accepts: boolean
  /** Accepts if the input ends here: `$`. */
  readonly acceptsAtEnd: boolean
  /** Accepts when WITHIN runs out: a final `-> NOT B`. */
  readonly acceptsAtDeadline: boolean
  /** False if nothing that follows can change the match. */
  readonly isOpen: boolean
  /** The registers that a DEFINE may still read. Partial matches that agree on these have the same future. */
  readonly live: readonly number[]
}

export interface Edge {
  /** The variable that takes the row, or SKIP. */
  readonly variable: number
  /** A row is skipped only if it fits none of these. */
  readonly unless: readonly number[]
  readonly excluded: boolean
  readonly target: State
}

export const SKIP = -1

/** From each step of `(A?){1000}` every later one can be reached, so the work can be far more than the pattern's size. */
const MAX_VISITS = 1_000_000
const TOO_MANY_WAYS =
  'there are too many ways through the optional steps of this pattern; write A{0,999}, not (A?){999}'
const BLANK: State = {
  id: 0,
  edges: [],
  accepts: false,
  acceptsAtEnd: false,
  acceptsAtDeadline: false,
  isOpen: false,
  live: [],
}

/** Every instruction has two states, and the pattern has two more: its start, at the key's first row and at any other. */
const FIRST_ROW = -2
const LATER_ROW = -1
const arrivedAt = (instruction: Instruction) => instruction.id * 2
const waitingAt = (gap: Instruction) => gap.id * 2 + 1

interface Reached {
  readonly instruction: Instruction
  /** The last gap crossed on the way. */
  readonly gap: Instruction | undefined
}

/** Every state of a pattern, with the ways between them. */
export class Automaton {
  readonly atFirstRow: State
  readonly atLaterRow: State
  private readonly program: Program
  private readonly states = new Map<number, State>()
  private readonly liveAt: readonly bigint[]
  private readonly refuse: (reason: string) => Error
  private visits = 0

  /** `reads` lists, for each variable, the registers that its DEFINE reads. */
  constructor(program: Program, reads: readonly (readonly number[])[], refuse: (reason: string) => Error) {
    this.program = program
    this.refuse = refuse
    this.liveAt = findLive(program, reads)
    this.atFirstRow = this.state(FIRST_ROW)
    this.atLaterRow = this.state(LATER_ROW)
    // Filling in a state adds those that it leads to, which this loop then comes to.
    for (const state of this.states.values()) Object.assign(state, this.describe(state.id))
  }

  state(id: number): State {
    const state = this.states.get(id) ?? { ...BLANK, id }
    this.states.set(id, state)
    return state
  }

  private describe(id: number): Omit<State, 'id'> {
    const isStart = id < 0
    const isWaiting = !isStart && id % 2 === 1
    const from = isStart ? this.program.entry : this.program.instructions[id >> 1]!
    let reached = this.reach(from, id === FIRST_ROW, false)
    const acceptsAtEnd = !isStart && !reached.some(isAccept) && this.reach(from, false, true).some(isAccept)
    // A match begins at its first row, so it cannot open with skipped ones.
    if (isStart) reached = reached.filter((it) => !isAbsence(it))
    // Whatever else could be done at a gap was tried on arriving there.
    if (isWaiting && from.kind === 'gap') reached = reached.filter((it) => it.gap === from && isTake(it))
    const edges = this.edgesTo(reached, !isStart)
    return {
      edges,
      accepts: reached.some(isAccept),
      acceptsAtEnd,
      acceptsAtDeadline: reached.some(isAbsence),
      isOpen: edges.length > 0 || acceptsAtEnd,
      live: bitsOf(this.liveAt[from.id]!),
    }
  }

  private edgesTo(reached: readonly Reached[], maySkip: boolean): Edge[] {
    const steps = new Set<Instruction>()
    for (const it of reached) {
      if (!isAccept(it)) steps.add(it.instruction)
      if (isTake(it) && it.gap !== undefined && maySkip) steps.add(it.gap)
    }
    return Array.from(steps, (step) => (step.kind === 'take' ? this.takeEdge(step) : this.skipEdge(step)))
  }

  private takeEdge({ variables, excluded, next }: Instruction): Edge {
    return { variable: variables[0]!, unless: [], excluded, target: this.state(arrivedAt(next[0]!)) }
  }

  private skipEdge(gap: Instruction): Edge {
    const awaited = this.reach(gap, false, false).filter(isTake)
    const unless = [...new Set([...awaited.flatMap(({ instruction }) => instruction.variables), ...gap.variables])]
    return { variable: SKIP, unless, excluded: false, target: this.state(waitingAt(gap)) }
  }

  /** The takes, absences and the accept that `from` leads to without a row, best first, and ending at the accept. */
  private reach(from: Instruction, atStart: boolean, atEnd: boolean): Reached[] {
    const reached: Reached[] = []
    const seen = new Set<string>()
    // `empty` counts the enclosing repeats that began on this walk, and so have taken no row.
    const stack: [Instruction, empty: number, gap: Instruction | undefined][] = [[from, 0, undefined]]
    for (let top = stack.pop(); top !== undefined; top = stack.pop()) {
      const [instruction, empty, gap] = top
      const { id, kind, next } = instruction
      const visit = `${id} ${empty} ${gap?.id}`
      if (seen.has(visit) || (kind === 'start' && !atStart) || (kind === 'end' && !atEnd)) continue
      seen.add(visit)
      if (++this.visits > MAX_VISITS) throw this.refuse(TOO_MANY_WAYS)
      if (kind === 'take' || kind === 'absence' || kind === 'accept') reached.push({ instruction, gap })
      else if (kind === 'enter') stack.push([next[0]!, empty + 1, gap])
      else if (kind === 'leave') stack.push(empty > 0 ? [next[1]!, empty - 1, gap] : [next[0]!, 0, gap])
      else for (const option of next.toReversed()) stack.push([option, empty, kind === 'gap' ? instruction : gap])
      if (kind === 'accept') break
    }
    return reached
  }
}

const isTake = ({ instruction }: Reached) => instruction.kind === 'take'
const isAbsence = ({ instruction }: Reached) => instruction.kind === 'absence'
const isAccept = ({ instruction }: Reached) => instruction.kind === 'accept'

/** For each instruction, as bits, the registers read by the variables that it leads to. */
function findLive({ instructions }: Program, reads: readonly (readonly number[])[]): bigint[] {
  const bits = reads.map((registers) => registers.reduce((all, register) => all | (1n << BigInt(register)), 0n))
  const live = instructions.map(({ variables }) => variables.reduce((all, variable) => all | bits[variable]!, 0n))
  for (let changed = true; changed; ) {
    changed = false
    for (const { id, next } of instructions) {
      const all = next.reduce((sofar, option) => sofar | live[option.id]!, live[id]!)
      changed ||= all !== live[id]
      live[id] = all
    }
  }
  return live
}

function bitsOf(bits: bigint): number[] {
  return [...bits.toString(2)].reverse().flatMap((digit, place) => (digit === '1' ? [place] : []))
}
