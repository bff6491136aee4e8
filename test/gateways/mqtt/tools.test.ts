import { execFile, spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { promisify } from 'node:util'
import { describe, expect, test } from 'vitest'
import { collect, eventually, native, serve } from './devices.js'

const run = promisify(execFile)
const lacks = (command) => spawnSync(command, ['--version']).error !== undefined

describe.skipIf(lacks('mosquitto_pub')).each(['mqttv31', 'mqttv311', 'mqttv5'])(
  'Mosquitto’s clients with %s (skipped unless mosquitto-clients is installed)',
  (version) => {
    test('publish at each QoS, and read a retained message and a lasting session’s backlog', async () => {
      const [host, port] = (await serve()).mqttAddress.split(':')
      const mosquitto = (verb, args) =>
        run(`mosquitto_${verb}`, ['-h', host, '-p', port, '-V', version, ...args.split(' ')])
      await mosquitto('sub', '-i panel -c -q 2 -t home/+/temp -E')
      for (const qos of [0, 1, 2]) await mosquitto('pub', `-q ${qos} -t home/${qos}/temp -m 2${qos}.5`)
      await mosquitto('pub', '-q 1 -r -t lamp/hall -m ON')
      const backlog = await mosquitto('sub', '-i panel -c -q 2 -t home/+/temp -v -C 3')
      expect(backlog.stdout).toBe('home/0/temp 20.5\nhome/1/temp 21.5\nhome/2/temp 22.5\n')
      expect((await mosquitto('sub', '-t # -v -C 1')).stdout).toBe('lamp/hall ON\n')
    })
  },
)

test.skipIf(lacks('python3'))(
  'the manual’s Python example publishes (skipped unless python3 is installed)',
  async () => {
    const broker = await serve()
    const events = await collect(await native(broker), 'plant')
    const [, script] = /```python\n(.*?)```/s.exec(
      readFileSync(new URL('../../../docs/mqtt.md', import.meta.url), 'utf8'),
    )
    expect((await run('python3', ['-c', script.replace('1883', broker.mqttAddress.split(':')[1])])).stdout).toBe(
      'stored\n',
    )
    await eventually(() => expect(events).toMatchObject([{ subject: 'pump7/temp', data: 21.5 }]))
  },
)
