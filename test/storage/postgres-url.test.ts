import fc from 'fast-check'
import { expect, test } from 'vitest'
import { isPostgresUrl, urlsByHost, withoutPassword } from '../../src/storage/postgres/url.js'

test.each([
  ['postgres://ann:s3cret@a:1,b:2/db', 'postgres://ann:***@a:1,b:2/db'],
  ['postgresql://ann:s3@c:ret@[::1]/db', 'postgres://ann:***@[::1]/db'],
  ['postgres:///db?host=/run&password=s3@c&ret=1', 'postgres:///db?host=/run&password=***'],
  ['postgres://a/db?pass%77ord=s3cret', 'postgres://a/db?pass%77ord=***'],
  ['postgres://a/db?user=ann@corp', 'postgres://a/db?user=ann@corp'],
])('%s is shown as %s', (url, shown) => {
  expect(withoutPassword(url)).toBe(shown)
})

test.each([
  'postgres://ann:12/34@a/db',
  'postgres://ann:12?34@a/db',
  'postgres://ann:12?a=b@a/db',
  'postgres://ann:x@y/z?a=b@a/db',
  'postgres://ann:12#34@a/db',
  'postgres://a/db&password=s3cret',
  'postgres://a/db?sslmode=require?password=s3cret',
  'host=a password=s3cret',
])('%s is neither shown nor dialled', (url) => {
  expect(withoutPassword(url)).toBe('***')
  expect(() => urlsByHost(url)).toThrow('percent-encode')
})

test('whatever a password holds, none of it is shown or taken for a host', () => {
  const passwords = fc.array(fc.constantFrom(...'77QQ/?#@:=&,%[] \\')).map((parts) => parts.join(''))
  const check = (password) => {
    for (const url of [`postgres://ann:${password}@a:1/db?x=y`, `postgres://ann@a:1/db?password=${password}`]) {
      expect(withoutPassword(url)).not.toMatch(/[7Q]/)
      if (isPostgresUrl(url)) expect(urlsByHost(url)).toEqual([url])
    }
  }
  fc.assert(fc.property(passwords, check), { seed: 1, numRuns: 2000 })
})
