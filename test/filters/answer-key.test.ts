import { expect, test } from 'vitest'
import { compileFilter } from '../../src/filters/filter.js'
import { printExpression } from '../../src/filters/printer.js'
import { hasShared, sharedCases } from '../shared.js'

const cases = sharedCases('filters')

test.skipIf(!hasShared)('every filter gives the answer in the key', () => {
  const wrong = cases.filter(({ filter, event, matches }) => compileFilter(filter).matches(event) !== matches)
  expect(cases.length).toBeGreaterThan(600)
  expect(wrong).toEqual([])
})

test.skipIf(!hasShared)('and so does its canonical text', () => {
  const wrong = cases.filter(({ filter, event, matches }) => {
    return compileFilter(printExpression(compileFilter(filter).expression)).matches(event) !== matches
  })
  expect(wrong).toEqual([])
})
