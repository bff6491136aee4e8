import {
  createPrivateKey,
  createPublicKey,
  diffieHellman,
  generateKeyPairSync,
  type JsonWebKey,
  type KeyObject,
} from 'node:crypto'
import type { ICryptoInterface } from '@chainsafe/libp2p-noise'
import { defaultCrypto } from '@chainsafe/libp2p-noise/crypto'

const privateKeys = new WeakMap<object, KeyObject>()
const JWK_ENCODINGS = { publicKeyEncoding: { format: 'jwk' }, privateKeyEncoding: { format: 'jwk' } }

/** Noise's own primitives, but with keys passed to OpenSSL raw. Parsing them as DER is half the cost of a handshake. */
export const noiseCrypto: ICryptoInterface = {
  ...defaultCrypto,

  generateX25519KeyPair() {
    const jwk = generateKeyPairSync('x25519', JWK_ENCODINGS).privateKey as unknown as JsonWebKey
    const pair = { publicKey: Buffer.from(jwk.x!, 'base64url'), privateKey: Buffer.from(jwk.d!, 'base64url') }
    privateKeys.set(pair.privateKey, createPrivateKey({ key: jwk, format: 'jwk' }))
    return pair
  },

  generateX25519SharedKey(privateKey, publicKey) {
    const key = { kty: 'OKP', crv: 'X25519', x: Buffer.from(publicKey.subarray()).toString('base64url') }
    return diffieHellman({
      privateKey: privateKeys.get(privateKey)!,
      publicKey: createPublicKey({ key, format: 'jwk' }),
    })
  },
}
