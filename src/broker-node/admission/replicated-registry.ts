import * as z from 'zod'
import type { Clock } from '../../protocol/clock.js'
import { decodeFrame, encodeFrame } from '../../protocol/frame.js'
import type { Line } from '../../protocol/line.js'
import type { Role } from '../../routing/links.js'
import { type Held, lapsed, verifyHeld } from '../../security/credentials.js'
import { type Grant, statements } from '../../security/grants.js'
import { type Entry, entrySchema, Registry } from '../../security/registry.js'

const ENTRIES_PER_NOTE = 200
const noteSchema = z.object({ entries: z.array(entrySchema).max(ENTRIES_PER_NOTE) })

/** Where entries outlive the broker, whatever its store. */
export interface Journal {
  readonly entries: readonly Entry[]
  append(entries: Entry[]): Promise<void>
}

export interface ReplicatedRegistryOptions {
  self: Grant
  journal: Journal
  clock: Clock
  changed(): void
  joined(grant: Grant): void
  failed(error: unknown): void
}

/** The registry that all brokers share. Linked brokers tell each other all of it at first, and then each change. */
export class ReplicatedRegistry {
  readonly known = new Registry()
  private readonly options: ReplicatedRegistryOptions
  private readonly links = new Map<Line, Role>()

  constructor(options: ReplicatedRegistryOptions) {
    this.options = options
    for (const entry of options.journal.entries) {
      if (typeof entry === 'string') this.known.addStatement(entry)
      else this.known.addJoin(entry, true)
    }
  }

  link(line: Line, role: Role): void {
    this.links.set(line, role)
    line.onNote = (frame) => {
      const { entries } = decodeFrame(frame, noteSchema).header
      // Nothing more is read meanwhile, so that a flood of notes waits at its sender.
      line.setPaused(true)
      this.receive(entries, line, role).then(
        () => line.setPaused(false),
        (error) => line.refuse(error),
      )
    }
    this.tell(line, role, this.known.entries())
  }

  unlink(line: Line): void {
    this.links.delete(line)
  }

  /** Takes statements from anyone, as only the authority can sign them. Resolves with the new ones, once they are stored. */
  async learn(texts: readonly string[], from?: Line): Promise<string[]> {
    const unheard = texts.filter((text) => this.known.isNews(text))
    for (const text of unheard) await statements.verify(text, this.options.self.network)
    const news = unheard.filter((text) => this.known.addStatement(text))
    await this.spread(news, from)
    return news
  }

  /** Records the first holder of an invitation, and rejects if it is too late for that. */
  async enrol({ grant, holder, evidence }: Held, from?: Line): Promise<void> {
    const { self, clock } = this.options
    if (grant.joinBy === undefined || this.known.holderOf(grant.id) !== undefined) return
    if (clock.now() >= grant.joinBy) throw lapsed(grant)
    const join = { id: grant.id, holder, at: clock.now(), evidence: self.kind === 'leaf' ? evidence : undefined }
    if (!this.known.addJoin(join)) return
    this.options.joined(grant)
    await this.spread([join], from)
  }

  private async receive(entries: Entry[], line: Line, role: Role): Promise<void> {
    await this.learn(
      entries.filter((entry) => typeof entry === 'string'),
      line,
    )
    const joins = entries.filter((entry) => typeof entry !== 'string')
    if (role !== 'leaf')
      return this.spread(
        joins.filter((join) => this.known.addJoin(join, role === 'hub')),
        line,
      )
    for (const { id, evidence } of joins) {
      if (!evidence || this.known.holderOf(id) !== undefined) continue
      // One that reaches us too late is still good at the leaf that it joined.
      await this.enrol(await verifyHeld(evidence, this.options.self.network), line).catch(() => {})
    }
  }

  private async spread(news: Entry[], from: Line | undefined): Promise<void> {
    if (news.length === 0) return
    // Told first, so that a broker whose link is about to be closed hears why.
    for (const [line, role] of this.links) if (line !== from) this.tell(line, role, news)
    this.options.changed()
    // A full disk must not stop a revocation from being obeyed or passed on. The links tell it again after a restart.
    await this.options.journal.append(news).catch(this.options.failed)
  }

  private tell(line: Line, role: Role, all: Entry[]): void {
    const entries =
      role === 'hub'
        ? all.filter((entry) => typeof entry === 'string' || entry.evidence)
        : all.map((entry) => (typeof entry === 'string' ? entry : { ...entry, evidence: undefined }))
    for (let at = 0; at < entries.length; at += ENTRIES_PER_NOTE) {
      line.note(encodeFrame({ entries: entries.slice(at, at + ENTRIES_PER_NOTE) }))
    }
  }
}
