import type { Socket } from 'node:net'
import type { Client, ClientConfig } from 'pg'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { CONNECT_TIMEOUT_MS, configOf } from './client-config.js'
import { urlsByHost, withoutPassword } from './url.js'

const SILENCE_MS = 30_000
const NO_TLS = 'The server does not support SSL connections'
/** SQLSTATE classes: a wrong account or password, and an unknown database. */
const REFUSED = /^(28|3D)/
/** SQLSTATEs of a server that is going, full of clients or no longer the primary. */
const AWAY = /^(08|57P|53300|25006|25P03)/

export interface ConnectOptions {
  /** Shown in pg_stat_activity, unless the URL has an `application_name`. */
  application: string
  /** A statement that the server has not answered for this long ends the connection. */
  silenceMs?: number
}

export interface Primary {
  client: Client
  /** Opens another connection to the same server. */
  config: ClientConfig
}

/**
 * Connects to whichever of the URL's hosts takes writes. Throws `database_refused` if trying again cannot help, and
 * otherwise `database_unavailable`. A lost connection fails its statements, and raises no unhandled error.
 */
export async function connectToPrimary(url: string, options: ConnectOptions): Promise<Primary> {
  const attempts = urlsByHost(url).map((one) => connectIfWritable(one, options))
  try {
    const primary = await Promise.any(attempts)
    for (const attempt of attempts) {
      attempt.then((other) => other === primary || disconnect(other.client)).catch(() => {})
    }
    return primary
  } catch (error) {
    const causes = (error as AggregateError).errors
    const code = causes.some(isRefusal) ? 'database_refused' : 'database_unavailable'
    throw new CovercastError(code, `Cannot use ${withoutPassword(url)}: ${causes.map(describe).join('; ')}`)
  }
}

/** Ends a connection at once, even to a server that does not answer. Its open transaction is rolled back. */
export function disconnect(client: Client): void {
  void client.end()
  client.connection.stream.destroy()
}

/** The SQLSTATE of an error that the server sent. */
export function sqlState(error: unknown): string | undefined {
  return error instanceof Error && 'severity' in error && 'code' in error ? String(error.code) : undefined
}

/** Whether a statement failed for want of a server, rather than through a fault of its own. It may have taken effect. */
export function isConnectionLoss(error: unknown): boolean {
  const state = sqlState(error)
  return state === undefined || AWAY.test(state)
}

async function connectIfWritable(url: string, options: ConnectOptions): Promise<Primary> {
  const { isTlsOptional, ...config } = await configOf(url, options.application)
  return openWritable(config, options).catch((error) => {
    if (!isTlsOptional || messageOf(error) !== NO_TLS) throw error
    return openWritable({ ...config, ssl: false }, options)
  })
}

async function openWritable(config: ClientConfig, options: ConnectOptions): Promise<Primary> {
  const { Client } = await import('pg')
  const client = new Client(config).on('error', () => {})
  try {
    await client.connect()
    limitSilence(client, CONNECT_TIMEOUT_MS)
    const { rows } = await client.query('SHOW transaction_read_only')
    if (rows[0].transaction_read_only === 'on') throw new Error(`${client.host}:${client.port} is read-only`)
    limitSilence(client, options.silenceMs ?? SILENCE_MS)
    return { client, config }
  } catch (error) {
    disconnect(client)
    throw error
  }
}

/** Silence is limited rather than a statement's whole time, so that much data can cross a slow link. */
function limitSilence(client: Client, limitMs: number): void {
  const socket = client.connection.stream as Socket
  socket.removeAllListeners('timeout').setTimeout(limitMs)
  socket.on('timeout', () => {
    if ('readyForQuery' in client && client.readyForQuery) return
    socket.destroy(new Error(`${client.host}:${client.port} has not answered for ${limitMs / 1000} s`))
  })
}

function isRefusal(error: unknown): boolean {
  return error instanceof CovercastError || REFUSED.test(sqlState(error) ?? '')
}

/** A name with several addresses fails with one error for each, and no message of its own. */
function describe(error: unknown): string {
  return error instanceof AggregateError ? error.errors.map(messageOf).join(', ') : messageOf(error)
}
