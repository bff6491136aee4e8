// Early releases of Node 20 print a warning at Web Crypto's first use of Ed25519, which would head every command's
// output. It is given once, so this spends it unseen.
const { emitWarning } = process
process.emitWarning = () => {}
crypto.subtle.importKey('raw', new Uint8Array(32), 'Ed25519', false, ['verify']).catch(() => {})
process.emitWarning = emitWarning

export {}
