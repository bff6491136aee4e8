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
  readonly targetId: number
  target: State | undefined
}

export const SKIP = -1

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

/** Works out states as rows first lead to them, so a large pattern costs only what is used of it. */
export class Automaton {
  private readonly program: Program
  private readonly states = new Map<number, State>()
  private readonly liveAt: readonly bigint[]
  private readonly starts: readonly [State, State]

  /** `reads` lists, for each variable, the registers that its DEFINE reads. */
  constructor(program: Program, reads: readonly (readonly number[])[]) {
    this.program = program
    this.liveAt = findLive(program, reads)
    this.starts = [this.state(FIRST_ROW), this.state(LATER_ROW)]
  }

  startAt(position: number): State {
    return this.starts[position === 0 ? 0 : 1]
  }

  targetOf(edge: Edge): State {
    edge.target ??= this.state(edge.targetId)
    return edge.target
  }

  state(id: number): State {
    const state = this.states.get(id) ?? this.build(id)
    this.states.set(id, state)
    return state
  }

  private build(id: number): State {
    const isStart = id < 0
    const isWaiting = !isStart && id % 2 === 1
    const from = isStart ? this.program.entry : this.program.instructions[id >> 1]!
    let reached = reach(from, id === FIRST_ROW, false)
    const acceptsAtEnd = !isStart && !reached.some(isAccept) && reach(from, false, true).some(isAccept)
    // A match begins at its first row, so it cannot open with skipped ones.
    if (isStart) reached = reached.filter(({ instruction }) => instruction.kind !== 'absence')
    // Whatever else could be done at a gap was tried on arriving there.
    if (isWaiting && from.kind === 'gap') reached = reached.filter((it) => it.gap === from && isTake(it))
    const edges = edgesTo(reached, !isStart)
    const accepts = reached.some(isAccept)
    const acceptsAtDeadline = reached.some(({ instruction }) => instruction.kind === 'absence')
    const isOpen = edges.length > 0 || acceptsAtEnd
    return { id, edges, accepts, acceptsAtEnd, acceptsAtDeadline, isOpen, live: bitsOf(this.liveAt[from.id]!) }
  }
}

const isTake = ({ instruction }: Reached) => instruction.kind === 'take'
const isAccept = ({ instruction }: Reached) => instruction.kind === 'accept'

function edgesTo(reached: readonly Reached[], maySkip: boolean): Edge[] {
  const edges: Edge[] = []
  const done = new Set<Instruction>()
  const add = (instruction: Instruction, edgeOf: (instruction: Instruction) => Edge) => {
    if (!done.has(instruction)) edges.push(edgeOf(instruction))
    done.add(instruction)
  }
  for (const { instruction, gap } of reached) {
    if (instruction.kind === 'absence') add(instruction, skipEdge)
    if (instruction.kind !== 'take') continue
    add(instruction, takeEdge)
    if (gap !== undefined && maySkip) add(gap, skipEdge)
  }
  return edges
}

function takeEdge({ variables, excluded, next }: Instruction): Edge {
  return { variable: variables[0]!, unless: [], excluded, targetId: arrivedAt(next[0]!), target: undefined }
}

function skipEdge(gap: Instruction): Edge {
  const awaited = reach(gap, false, false).filter(isTake)
  const unless = [...new Set([...awaited.flatMap(({ instruction }) => instruction.variables), ...gap.variables])]
  return { variable: SKIP, unless, excluded: false, targetId: waitingAt(gap), target: undefined }
}

/** The takes, absences and the accept that `from` leads to without a row, best first, and ending at the accept. */
function reach(from: Instruction, atStart: boolean, atEnd: boolean): Reached[] {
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
    if (kind === 'take' || kind === 'absence' || kind === 'accept') reached.push({ instruction, gap })
    else if (kind === 'enter') stack.push([next[0]!, empty + 1, gap])
    else if (kind === 'leave') stack.push(empty > 0 ? [next[1]!, empty - 1, gap] : [next[0]!, 0, gap])
    else for (const option of next.toReversed()) stack.push([option, empty, kind === 'gap' ? instruction : gap])
    if (kind === 'accept') break
  }
  return reached
}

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
