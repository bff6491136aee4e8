import { execFile, spawnSync } from 'node:child_process'
import { promisify } from 'node:util'
import { describe, expect, test } from 'vitest'
import { serve } from './devices.js'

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
