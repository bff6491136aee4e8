import { fork } from 'node:child_process'
import { adopt, type Running } from './processes.js'

type Remote<Module> = {
  [Name in keyof Module]: Module[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never
}

export interface Worker<Module> extends Running {
  readonly call: Remote<Module>
}

/**
 * Loads a module in a process of its own, whose exported functions are then called through `call`.
 * An error in the worker ends the row.
 */
export function startWorker<Module>(module: URL): Worker<Module> {
  const child = fork(new URL('./worker-main.js', import.meta.url), [module.href], { serialization: 'advanced' })
  const answers: ((result: unknown) => void)[] = []
  child.on('message', ({ id, result }: { id: number; result: unknown }) => answers[id]!(result))
  child.on('exit', (status) => status && process.exit(status))
  const remote =
    (name: string | symbol) =>
    (...args: unknown[]) =>
      new Promise((resolve) => child.send({ id: answers.push(resolve) - 1, name, args }))
  return { ...adopt(child), call: new Proxy({} as Remote<Module>, { get: (_, name) => remote(name) }) }
}
