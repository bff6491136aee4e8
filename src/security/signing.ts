import './quiet-ed25519.js'
import { CompactSign, compactVerify, decodeJwt, exportJWK, generateKeyPair } from 'jose'
import * as z from 'zod'
import { CovercastError } from '../protocol/errors.js'

/** An Ed25519 public key, as the `x` of its JWK. A network is known by that of its authority. */
export const publicKeySchema = z.string().regex(/^[\w-]{43}$/)
export const keyPairSchema = z.object({ x: publicKeySchema, d: z.string() })
export type KeyPair = z.infer<typeof keyPairSchema>

const CURVE = { kty: 'OKP', crv: 'Ed25519' }

/** Why a grant is not accepted. The message is safe to show to whoever presented it. */
export class GrantError extends CovercastError {
  readonly reason: 'missing' | 'altered' | 'foreign' | 'expired' | 'revoked' | 'used' | 'misused'

  constructor(reason: GrantError['reason'], message: string) {
    super('unauthorized', message)
    this.reason = reason
  }
}

export function altered(): GrantError {
  return new GrantError('altered', 'The grant is damaged or has been altered. Ask for a new one.')
}

export async function newKeyPair(): Promise<KeyPair> {
  const { privateKey } = await generateKeyPair('EdDSA', { extractable: true })
  return keyPairSchema.parse(await exportJWK(privateKey))
}

/** One kind of signed claims, as a compact JWS. Its `typ` keeps a signature of one kind from passing for another. */
export class Signed<Claims> {
  private readonly typ: string
  private readonly schema: z.ZodType<Claims>

  constructor(kind: string, schema: z.ZodType<Claims>) {
    this.typ = `covercast-${kind}+jwt`
    this.schema = schema
  }

  sign(claims: Claims, key: KeyPair): Promise<string> {
    return new CompactSign(Buffer.from(JSON.stringify(claims)))
      .setProtectedHeader({ alg: 'EdDSA', typ: this.typ })
      .sign({ ...CURVE, ...key })
  }

  async verify(text: string, publicKey: string): Promise<Claims> {
    const verified = await compactVerify(text, { ...CURVE, x: publicKey }, { algorithms: ['EdDSA'] }).catch(() => {})
    if (verified?.protectedHeader.typ !== this.typ) throw altered()
    return this.peek(text)
  }

  /** The claims, with the signature unchecked. */
  peek(text: string): Claims {
    try {
      return this.schema.parse(decodeJwt(text))
    } catch {
      throw altered()
    }
  }
}
