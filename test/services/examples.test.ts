import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { join } from 'node:path'
import { pipeline } from 'node:stream'
import { afterAll } from 'vitest'
import { testPostgresExamples } from '../docs/examples.js'
import { Cluster } from './cluster.js'

/** A page's host has no link to this one's loopback, so its port 5432 leads to the server through a socket file. */
const RELAY = `net.createServer((near) => stream.pipeline(near, net.connect("postgres.sock"), near, () => {}))
  .listen(5432, "127.0.0.1", () => console.log("relaying"))`

const cleanUps = []
afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())))

testPostgresExamples(async (terminal, blocks) => {
  const cluster = await Cluster.create()
  const relay = createServer((near) => pipeline(near, connect(cluster.port, '127.0.0.1'), near, () => {}))
  cleanUps.push(
    () => relay.close(),
    () => cluster.remove(),
  )
  await once(relay.listen(join(terminal.folder, 'postgres.sock')), 'listening')
  await terminal.run(`"$NODE" -e '${RELAY}'`, /relaying/)

  const urls = blocks.flatMap(({ text }) => [...text.matchAll(/postgres:\/\/(\w+)@[^/]+\/(\w+)/g)])
  for (const role of new Set(urls.map((url) => url[1]))) await cluster.query(`CREATE ROLE ${role} LOGIN SUPERUSER`)
  for (const name of new Set(urls.map((url) => url[2]))) await cluster.query(`CREATE DATABASE ${name}`)
  for (const [name, sql] of blocks.flatMap(({ scene }) => Object.entries(scene.database ?? {})))
    await cluster.query(sql, name)
  terminal.cluster = cluster
})
