import { Block } from '../../protocol/block.js'
import { errorOf, type Failure, type Party } from '../../protocol/circuits.js'
import { type DurableSpec, type Join, reportSchema } from '../../protocol/durables.js'
import { BlockEnvelope } from '../../protocol/envelope.js'
import { checked } from '../../protocol/frame.js'
import type { Askers, Principal } from '../../protocol/principal.js'
import { recordOf } from '../../protocol/record.js'
import { Shares } from '../../protocol/shares.js'
import { Turns } from '../../protocol/turns.js'
import type { Router } from '../../routing/router.js'
import type { Log } from '../../storage/log.js'
import { jsonChange } from '../../storage/stored-json.js'
import type { SystemEvents } from '../system-events.js'
import { DurableRun } from './durable-run.js'
import { Member } from './group.js'
import type { Entry, SavedLedger } from './ledger.js'

export const SPEC_PREFIX = 'durable/spec/'
export const LEDGER_PREFIX = 'durable/ledger/'
const MEMBER_LIMIT = 10_000
const DEAD_LETTERS_PER_COMMIT = 1000
const SAVE_MS = 5000
/** With no member for this long, what was read ahead is let go. */
const IDLE_MS = 60_000

export interface DurableRecord {
  spec: DurableSpec
  owners: Askers
  /** The filter, narrowed to what its owners may read. */
  filter: string
  claimedAt: number
  /** The log's stamp when the subscription was made or last moved. */
  startedAt: number
  run: number
  /** The member that last took it over, if it is not a group. */
  reader?: string
}

export interface DurableContext {
  readonly router: Router
  readonly log: Log
  readonly system: SystemEvents
}

/** One durable subscription at the broker that keeps it. */
export class Durable {
  readonly record: DurableRecord
  run!: DurableRun
  /** The broker that has the better right to the name, while there is one. */
  yieldsTo: string | undefined
  private readonly context: DurableContext
  private readonly places = new Shares(MEMBER_LIMIT, `${MEMBER_LIMIT} members of one group`)
  private saved: SavedLedger
  private savedText = ''
  private savedAtMs = 0
  private leftAtMs = 0
  private readonly saves = new Turns()
  private queued: Promise<void> | undefined
  private dirty = false
  /** Why it has stopped. From then on nothing of it is stored. */
  private stopped: Failure | undefined

  constructor(record: DurableRecord, saved: SavedLedger | undefined, context: DurableContext) {
    this.record = record
    this.context = context
    this.saved = saved ?? { logs: [] }
    this.begin(saved)
  }

  /** Resolves once it is live and on disk. */
  async store(): Promise<void> {
    // A seek meanwhile begins another run.
    while (this.run.state === 'pending') await this.run.live.promise
    this.checkRunning()
    const { name } = this.record.spec
    const changes = [jsonChange(SPEC_PREFIX + name, this.record), jsonChange(LEDGER_PREFIX + name, this.snapshot())]
    this.savedText = ''
    await this.context.log.append(Block.empty, changes)
  }

  checkRunning(): void {
    if (this.stopped) throw errorOf(this.stopped)
  }

  join({ member: id, prefetch }: Join, caller: Party, holder: Principal | undefined): Party {
    const { spec, run } = this.record
    const { group } = this.run
    for (const other of [...group.members]) {
      if (other.id === id) this.dismiss(other, { code: 'closed', message: 'It has joined anew.' })
      else if (!spec.shared) this.dismiss(other, takenOver(spec.name))
    }
    this.places.take(holder)
    const member = new Member(id, caller, spec, prefetch, holder?.id)
    group.members.push(member)
    member.send({ kind: 'joined', host: this.context.router.name, run })
    this.goOn()
    const isMember = (): boolean => this.run.group === group && group.members.includes(member)
    return {
      data: (value) => {
        if (!isMember()) return
        group.receive(member, checked(value, reportSchema))
        this.changed()
      },
      close: ({ failure }) => {
        if (isMember()) this.leave(member, failure !== undefined)
      },
    }
  }

  dismissAll(failure: Failure): void {
    for (const member of [...this.run.group.members]) this.dismiss(member, failure)
  }

  /** Starts again from `since`, or from now. Members join again by themselves. */
  async seek(since: number | undefined): Promise<void> {
    this.dismissAll({ code: 'again', message: 'The subscription has been moved.' })
    this.record.spec.since = since
    this.record.startedAt = this.context.log.now()
    this.record.run++
    this.saved = { logs: [] }
    this.begin(undefined)
    await this.store()
  }

  tick(): void {
    const { group, ledger } = this.run
    const nowMs = this.context.router.clock.monotonic()
    if (group.expire() || this.dirty) this.changed()
    else group.dispatch()
    if (nowMs - this.savedAtMs >= SAVE_MS) this.save().catch(() => {})
    const idle = group.members.length === 0 && group.dead.size === 0 && nowMs - this.leftAtMs >= IDLE_MS
    if (!idle || ledger.entries.size === 0 || !ledger.canBeReadAgain) return
    const saved = this.snapshot()
    // Saving is what finds that a log has been replaced.
    if (ledger.canBeReadAgain) this.begin(saved)
  }

  /** Where the old log ended is about to be stored. After a crash, an older place beside it would read as a gap. */
  logReplaced(): void {
    this.save().catch(() => {})
  }

  /** Saves its last state. Its members go on at the broker's next start. */
  async stop(): Promise<void> {
    await this.save().catch(() => {})
    this.stopped = { code: 'unreachable', message: `The broker "${this.context.router.name}" is stopping.` }
    this.end()
  }

  discard(reason: Failure): void {
    this.stopped = reason
    this.end()
    this.dismissAll(reason)
  }

  private begin(saved: SavedLedger | undefined): void {
    const { router, log, system } = this.context
    if (this.run) this.end()
    this.run = new DurableRun(this.record, saved ?? { logs: [] }, router, (gap) => system.gap(gap))
    const cursor = saved?.logs.map(([name, place]) => [name, place] as [string, typeof place])
    const { startedAt } = this.record
    router.subscribe(this.run, { cursor, ageMs: saved && log.now() - startedAt, startedAt })
  }

  private end(): void {
    this.context.router.unsubscribe([this.run])
    this.run.live.resolve()
  }

  private dismiss(member: Member, failure: Failure): void {
    this.leave(member, false)
    member.party.close({ failure })
  }

  private leave(member: Member, died: boolean): void {
    this.run.group.remove(member, died)
    this.places.count(member.grant, -1)
    this.leftAtMs = this.context.router.clock.monotonic()
    this.changed()
  }

  private changed(): void {
    this.goOn()
    // Where the store fails, the next tick tries again.
    this.save().catch(() => {
      this.dirty = true
    })
  }

  private goOn(): void {
    this.run.group.dispatch()
    this.context.router.resume(this.run)
  }

  private snapshot(): SavedLedger {
    if (this.run.state === 'active')
      this.saved = this.run.ledger.save(this.context.router.subscribers.cursorOf(this.run))
    return this.saved
  }

  /** One commit at a time. Acknowledgements that come meanwhile share the next. */
  private save(): Promise<void> {
    this.queued ??= this.saves.take(() => {
      this.queued = undefined
      return this.commit()
    })
    return this.queued
  }

  private async commit(): Promise<void> {
    const { log, router } = this.context
    const { run } = this
    this.dirty = false
    this.savedAtMs = router.clock.monotonic()
    if (this.stopped || run.state !== 'active') return
    const reports = run.group.members.map((member) => [member, member.report] as const)
    const dead = [...run.group.dead].slice(0, DEAD_LETTERS_PER_COMMIT)
    const saved = dead.length > 0 ? run.ledger.save(router.subscribers.cursorOf(run), new Set(dead)) : this.snapshot()
    const change = jsonChange(LEDGER_PREFIX + this.record.spec.name, saved)
    const text = change[1]!.toString()
    if (text !== this.savedText || dead.length > 0) await log.append(this.deadLetters(dead), [change])
    this.savedText = text
    this.context.system.meters.deadLetters += dead.length
    for (const entry of dead) {
      run.group.dead.delete(entry)
      run.ledger.close(entry)
    }
    for (const [member, report] of reports) member.confirm(report)
    if (dead.length > 0) this.changed()
  }

  private deadLetters(entries: Entry[]): Block {
    const { name, deadLetter = `${name}.dead` } = this.record.spec
    const records = entries.map(({ block, at, log }) => {
      const envelope = Object.assign(new BlockEnvelope(block, log), { at })
      return recordOf(block.json(at), {
        subject: envelope.subject,
        id: envelope.attributes?.id,
        timeMs: envelope.timeMs,
      })
    })
    return Block.of(
      entries.map(() => deadLetter),
      records,
    )
  }
}

export function takenOver(name: string): Failure {
  return { code: 'taken_over', message: `Another client has taken over the durable subscription "${name}".` }
}
