import { spawnSync } from 'node:child_process'
import { expect, test } from 'vitest'
import { eventually } from '../cli/command.js'
import { newFolder } from '../cli/scratch.js'
import { hasNamespaces, newHost } from './hosts.js'
import { checkWithoutRunning } from './not-run.js'
import { pages } from './pages.js'
import { compile } from './programs.js'
import { scenes } from './scenes.js'
import { checkSql } from './sql.js'
import { Terminal } from './terminal.js'

const MISSING_TOOLS = ['curl', 'mosquitto_pub', 'python3'].filter((tool) => spawnSync(tool, ['--help']).error)

/** A command goes on over the lines that are indented. */
const linesOf = (text) => text.split(/\n(?! )/).filter(Boolean)

/** How a block of each language is tried. A block in any other fails its page's test. */
const ways = {
  async sh({ text }, { terminal, terminalOn }) {
    let current = terminal
    for (const line of linesOf(text)) {
      const [, name, address] = line.match(/^# On (\w+), at (\S+)/) ?? []
      if (name) current = await terminalOn(name, address)
      else if (!line.startsWith('#')) await current.run(line)
    }
  },
  /** A command after `$`, and all that it prints. */
  async console({ text }, { terminal }) {
    const [, line, printed] = text.match(/^\$ (.*?)\n(.*)/s)
    expect((await terminal.run(line)).stdout).toBe(printed)
  },
  async text({ text, scene }, { terminal }) {
    const steady = (each) => (scene.varying ? each.replace(scene.varying, '') : each)
    expect(steady(await outputFor(scene, terminal))).toContain(steady(text))
  },
  /** It must have the fields, and the kinds of value, that the product gives. */
  async json({ text, scene }, { terminal }) {
    const shapeOf = (json) => JSON.parse(json, (_, value) => (typeof value === 'object' ? value : typeof value))
    expect(shapeOf(text)).toEqual(shapeOf(await outputFor(scene, terminal)))
  },
  async yaml({ text, file = 'example.yaml' }, { terminal }) {
    terminal.save(file, text)
    await terminal.provide(text)
    await terminal.run(`covercast config check ${file}`)
  },
  async ts(block, { terminal, programs }) {
    const { flags = '', shows, stays } = block.scene
    if (/\b(?:client|server)\./.test(block.text) && !block.text.includes('startBroker(')) await terminal.broker()
    const program = await terminal.run(`"$NODE" ${flags} ${(await programs())(block)}`, shows && new RegExp(shows[0]))
    if (!stays) await program.stop()
  },
  async python({ text, scene: { args = '', env, ready } }, { terminal }) {
    Object.assign(terminal.env, env)
    await terminal.broker()
    terminal.save('example.py', text)
    await terminal.run(`python3 example.py ${args}`, ready)
  },
  js: ({ file }) => expect(file, 'JavaScript is tried only as a file that other examples use').toBeDefined(),
}

async function outputFor({ outputOf }, terminal) {
  expect(outputOf, 'a block of output needs a scene with outputOf').toBeDefined()
  if (typeof outputOf === 'function') return outputOf(terminal)
  const { stdout, output } = await (await terminal.begin(outputOf)).ended
  return stdout || output
}

async function play(block, stage) {
  const { before = [], after = [], shows = [], check } = block.scene
  const { terminal } = stage
  if (block.file) terminal.save(block.file, block.text)
  if (block.language === 'sql') return
  if (block.scene.newUser) terminal.home = newFolder()
  for (const name of block.scene.invited ?? []) await terminal.invite('client', name)
  for (const step of before) await (typeof step === 'function' ? step(terminal) : terminal.run(step))
  expect(ways, 'the fence must name a language that the tests can try').toHaveProperty([block.language])
  await ways[block.language](block, stage)
  for (const line of after) await terminal.run(line)
  for (const text of shows) await eventually(() => expect(stage.output()).toMatch(text))
  await check?.(stage)
}

function stageOn(host, programs) {
  const [terminal, named] = [new Terminal(host), {}]
  const terminals = () => [terminal, ...Object.values(named)]
  return {
    ...{ terminal, programs, named },
    async terminalOn(name, address) {
      named[name] ??= new Terminal(await host.neighbour(address), Object.values(named)[0])
      return named[name]
    },
    output: () =>
      terminals()
        .map(({ output }) => output)
        .join(''),
    close: () => Promise.all(terminals().map((each) => each.close())),
  }
}

const all = pages.flatMap((page) =>
  page.blocks.map((block) => {
    const [, scene = {}] =
      Object.entries(scenes[page.path] ?? {}).find(([excerpt]) => block.text.includes(excerpt)) ?? []
    return { ...block, page, scene }
  }),
)

const needsPostgres = ({ text, language, scene }) =>
  !scene.notRun && (scene.database !== undefined || (language !== 'yaml' && text.includes('postgres://')))

/** Declares a test of each block that needs no PostgreSQL. */
export function testExamples() {
  for (const block of all) {
    const { place, language, text, scene, page } = block
    if (scene.notRun)
      test(`${place} is checked but not run: ${scene.notRun}`, () => checkWithoutRunning[language](text))
    else if (language === 'sql') test(`${place} is a sound query`, () => checkSql(block, page))
  }
  testPages(all.filter((block) => !needsPostgres(block)))
}

/** Declares a test of each page that has other blocks. `prepare` is given its terminal and its blocks. */
export function testPostgresExamples(prepare) {
  testPages(
    all.filter(({ page }) => all.some((block) => block.page === page && needsPostgres(block))),
    prepare,
  )
}

/** A page is read as its reader would: in order, and in one folder. */
function testPages(chosen, prepare = undefined) {
  const runnable = chosen.filter(({ scene }) => !scene.notRun)
  const typed = runnable.filter(({ language }) => language === 'ts')
  let compiling: ReturnType<typeof compile>
  let commonHost: ReturnType<typeof newHost>
  const programs = () => (compiling ??= compile(typed))
  if (typed.length > 0) test.concurrent('the TypeScript examples are strictly typed', () => programs())
  for (const page of pages) {
    const blocks = runnable.filter((block) => block.page === page)
    if (blocks.every(({ language }) => language === 'sql')) continue
    test.concurrent(`the examples of ${page.path} work`, async ({ skip }) => {
      skip(!hasNamespaces, 'network namespaces cannot be made here')
      const missing = MISSING_TOOLS.find((tool) => page.text.includes(tool.replace(/3$/, '')))
      skip(missing !== undefined, `${missing} is not installed`)
      // Pages that only use a broker share one.
      const isOwn = prepare || blocks.some(({ text }) => /covercast (serve|renew)/.test(text))
      commonHost ??= newHost()
      const stage = stageOn(await (isOwn ? newHost() : commonHost), programs)
      await prepare?.(stage.terminal, blocks)
      for (const block of blocks) {
        await play(block, stage).catch((error) => {
          throw Object.assign(error, { message: `${block.place}: ${error.message}` })
        })
      }
      await stage.close()
    }, 180_000)
  }
}
