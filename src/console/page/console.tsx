import { useEffect, useState } from 'preact/hooks'
import { api, session } from './api.js'
import { useLoaded } from './loading.js'
import { Icon } from './parts/icon.js'
import { Shell } from './shell.js'

const HEARTBEAT_MS = 3000

/** Asks for a token whenever the broker does. */
export function Console() {
  const [refusal, setRefusal] = useState<string>()
  session.onUnauthorized = (reason) => {
    const wasGiven = session.token !== null
    session.token = null
    setRefusal((earlier) => (wasGiven ? reason : (earlier ?? '')))
  }
  const signIn = (token: string) => {
    session.token = token
    setRefusal(undefined)
  }
  const signOut = () => {
    session.token = null
    setRefusal('')
  }
  return refusal === undefined ? <Connected onSignOut={signOut} /> : <SignIn refusal={refusal} onToken={signIn} />
}

function Connected({ onSignOut }: { onSignOut(): void }) {
  const { value, error } = useLoaded(api.broker, [], { everyMs: HEARTBEAT_MS })
  if (!value) return error ? <p class="empty">{error.message}</p> : null
  return <Shell broker={value.name} isOnline={!error} onSignOut={session.token ? onSignOut : undefined} />
}

function SignIn({ refusal, onToken }: { refusal: string; onToken(token: string): void }) {
  const [token, setToken] = useState('')
  useEffect(() => document.getElementById('token')?.focus(), [])
  const submit = (event: Event) => {
    event.preventDefault()
    onToken(token.trim())
  }
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="console/icon.svg" alt="" width={40} height={40} />
        <h1>Sign in to Covercast</h1>
        <p class="quiet">This broker is in a network. The console shows what your grant allows.</p>
        <label for="token">Token</label>
        <input
          id="token"
          type="password"
          autocomplete="off"
          required
          pattern="\s*[\w.\-]+\s*"
          title="Letters, digits, dots, hyphens and underscores"
          value={token}
          onInput={(event) => setToken(event.currentTarget.value)}
        />
        {refusal && (
          <p class="remark error" role="alert">
            <Icon name="warning" />
            {refusal}
          </p>
        )}
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="quiet small">
          An administrator makes one with <code>covercast invite client NAME --admin --token</code>
        </p>
      </form>
    </main>
  )
}
