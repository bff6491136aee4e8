import { copyFileSync, existsSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { eventually } from '../cli/command.js'
import { hostOn, newLan } from './namespaces.js'

const manual = readFileSync(new URL('../../README.md', import.meta.url), 'utf8')

test('three brokers on separate addresses are set up by the README’s commands alone', async ({ skip }) => {
  const lan = await newLan(skip)

  const hosts = {}
  const commands = []
  for (const [, name, address, lines] of manual.matchAll(/^# On (\w+), at (\S+)\n((?:covercast .*\n)+)/gm)) {
    hosts[name] ??= await hostOn(lan, name, address)
    const host = hosts[name]
    for (const line of lines.trim().split('\n')) {
      const file = line.match(/\w+\.invitation/)?.[0]
      if (file && !existsSync(join(host.cwd, file))) copyFileSync(join(hosts.a.cwd, file), join(host.cwd, file))
      const command = host.run(line)
      commands.push(command)
      if (line.includes(' serve ')) await eventually(() => expect(command.stderr).toMatch('is listening'))
      else expect(await command.ended).toMatchObject({ status: 0 })
    }
  }
  expect(JSON.parse(commands.at(-1).stdout)).toEqual({ site: 'north', celsius: 21 })
  expect(JSON.parse((await hosts.b.run('covercast status --json').ended).stdout).brokers).toEqual(['a', 'b', 'north'])

  const reader = hosts.laptop.run('covercast sub readings')
  await eventually(() => expect(reader.stderr).toMatch('subscribed'))
  expect(await hosts.b.run('covercast revoke dashboard').ended).toMatchObject({ status: 1 })
  expect(await hosts.a.run('covercast revoke dashboard').ended).toMatchObject({ status: 0 })
  expect(await reader.ended).toMatchObject({
    status: 1,
    stderr: 'subscribed\nThe grant of "dashboard" has been revoked.\n',
  })

  const invitation = join(hosts.a.cwd, 'b.invitation')
  expect(statSync(invitation).mode & 0o777).toBe(0o600)
  const { key } = JSON.parse(readFileSync(invitation, 'utf8'))
  for (const { stdout, stderr } of commands) expect(stdout + stderr).not.toContain(key.d)
}, 180_000)
