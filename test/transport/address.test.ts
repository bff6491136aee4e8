import { expect, test } from 'vitest'
import { formatAddress, isLoopback, parseAddress } from '../../src/transport/address.js'

test.each([
  ['127.0.0.1:7420', '127.0.0.1:7420'],
  [' localhost:0\n', 'localhost:0'],
  ['plant_1.example.com:80', 'plant_1.example.com:80'],
  ['[::1]:7420', '[::1]:7420'],
  ['/ip4/10.0.0.1/tcp/7420', '10.0.0.1:7420'],
  ['/ip6/::1/tcp/7420', '[::1]:7420'],
  ['/dns4/hub.example.com/tcp/7420/p2p/12D3KooW', 'hub.example.com:7420'],
])('%j is read as %s', (text, plain) => {
  expect(formatAddress(parseAddress(text))).toBe(plain)
})

test.each([
  ['', 'write host:port'],
  ['localhost', 'write host:port'],
  [':7420', 'give the host too, as in 127.0.0.1:7420'],
  ['1883', 'give the host too, as in 127.0.0.1:1883'],
  ['::1:7420', 'write host:port'],
  ['tcp://localhost:7420', 'write host:port'],
  ['/ip4/127.0.0.1/udp/7420', 'write host:port'],
  ['localhost:70000', 'at most 65535'],
  ['127.0.0.256:1', 'neither a host name nor an IP address'],
  ['two\nlines:1', 'neither a host name nor an IP address'],
  ['[nonsense]:1', 'neither a host name nor an IP address'],
])('%j is refused in one line', (text, advice) => {
  expect(() => parseAddress(text)).toThrow(new RegExp(`^Bad address .*${advice}.*$`))
})

test('only addresses that stay on this machine are loopback', () => {
  const local = ['127.0.0.1:1', '127.8.9.1:1', 'LocalHost:1', '[::1]:1', '[::ffff:127.0.0.1]:1', '/ip6/0::1/tcp/1']
  const open = ['0.0.0.0:1', '[::]:1', '10.0.0.1:1', '127.0.0.1.example.com:1', 'localhost.example.com:1']
  expect([...local, ...open].filter(isLoopback)).toEqual(local)
})
