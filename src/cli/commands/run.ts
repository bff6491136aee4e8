import { loadFunctions } from '../../app/functions-module.js'
import { FieldCheck } from '../../cep/field-check.js'
import { prepareRun, type Run } from '../../cep/run.js'
import { didYouMean } from '../../filters/source.js'
import { BadRows } from '../files/bad-rows.js'
import { envelopeReader } from '../files/event-fields.js'
import { openInput } from '../files/input-file.js'
import { ParsedInput } from '../files/parsed-input.js'
import type { ReadOptions } from '../files/row.js'
import { type OutputOptions, printers } from '../output/printer.js'
import { fileShelf } from '../scratch/shelf.js'
import { Spool } from '../scratch/spool.js'
import { clearProgress, counted, harmless, say, write } from '../terminal.js'
import { sqlIn } from '../text-argument.js'
import { commaList } from '../usage/options.js'
import { UsageError } from '../usage-error.js'
import { endingWith, noteStatementsLeftOut } from './run-statement.js'

interface RunOptions extends Omit<ReadOptions, 'columns' | 'time'>, OutputOptions {
  readonly input?: string[]
  readonly columns?: string[]
  readonly time?: string[]
  readonly subjectField?: string[]
  readonly functions?: string
  readonly query?: string
}

export async function run(argument: string, options: RunOptions): Promise<void> {
  const sql = await sqlIn(argument)
  const functions = await loadFunctions(options.functions)
  const job = prepareRun(options.query === undefined ? sql : endingWith(options.query, sql), { functions })
  if (options.query === undefined) noteStatementsLeftOut(sql, functions)
  const fieldCheck = new FieldCheck(job.inputReads)
  const files = await openInputs(job, options, fieldCheck)
  const inputs = Object.fromEntries(files)
  const newPrinter = await printers(options)

  // A row out of time order makes the job start again, and what it has given by then is void.
  const held = job.mayRestart(inputs) ? { results: new Spool(), rejects: new Spool() } : undefined
  let print = newPrinter()
  const newRejects = () => new BadRows(held && ((message) => held.rejects.add(`${harmless(message)}\n`)))
  let rejects = newRejects()
  const batches = job.batches(inputs, {
    onReject(type, index, reason) {
      const file = type === undefined ? undefined : files.get(type)
      if (file) file.reject(index, reason, rejects)
      else rejects.addUnplaced('A derived row', reason)
    },
    shelve: fileShelf(),
    onRestart() {
      rejects.flush()
      held?.results.clear()
      held?.rejects.clear()
      print = newPrinter()
      rejects = newRejects()
    },
  })
  const reports = () => [...[...files.values()].map(({ badRows }) => badRows), rejects]
  try {
    for await (const rows of batches) {
      if (held) held.results.add(print(rows))
      else await write(print(rows))
    }
  } finally {
    for (const report of reports()) report.flush()
  }
  clearProgress()
  if (held) {
    for await (const text of held.results.contents()) await write(text)
    for await (const text of held.rejects.contents()) process.stderr.write(text)
  }

  for (const warning of fieldCheck.warnings()) say(`Warning: ${warning}`)
  const rejected = reports().reduce((sum, { count }) => sum + count, 0)
  if (rejected > 0) throw new UsageError(`${counted(rejected, 'row')} could not be used; the results leave them out.`)
}

async function openInputs(
  { types, fields, timeZone }: Run,
  options: RunOptions,
  check: FieldCheck,
): Promise<Map<string, ParsedInput>> {
  const paths = byType('--input', 'FILE', options.input, types)
  const columns = byType('--columns', 'a,b,c', options.columns, types)
  const times = byType('--time', 'FIELD', options.time, types)
  const subjects = byType('--subject-field', 'FIELD', options.subjectField, types)
  const missing = types.find((type) => !paths.has(type))
  if (missing !== undefined) {
    const hint = didYouMean(missing, paths.keys())
    throw new UsageError(`The query reads "${missing}", which has no --input ${missing}=FILE${hint || '.'}`)
  }
  if ([...paths.values()].filter((path) => path === '-').length > 1) {
    throw new UsageError('Only one --input can be standard input.')
  }
  const files = new Map<string, ParsedInput>()
  for (const type of types) {
    const names = columns.get(type)
    const reading = { ...options, time: times.get(type), columns: names ? commaList(names) : undefined }
    const file = await openInput(paths.get(type)!, reading, say)
    const readEnvelope = envelopeReader({ time: times.get(type), subjectField: subjects.get(type), timeZone })
    const needed = readEnvelope ? undefined : fields
    files.set(type, new ParsedInput(file, needed, (rows) => check.see(type, rows), readEnvelope))
  }
  return files
}

/** Reads flags of the form TYPE=VALUE. If the query reads one type, `TYPE=` may be left out. */
function byType(flag: string, form: string, given: string[] = [], types: readonly string[]): Map<string, string> {
  const values = new Map<string, string>()
  for (const argument of given) {
    const [, type = types.length === 1 ? types[0] : undefined, value] = /^(?:([^=]+)=)?(.*)$/s.exec(argument)!
    if (type === undefined || !value) throw new UsageError(`Write ${flag} TYPE=${form}, not ${flag} ${argument}.`)
    if (values.has(type)) throw new UsageError(`${flag} is given twice for "${type}".`)
    values.set(type, value)
  }
  return values
}
