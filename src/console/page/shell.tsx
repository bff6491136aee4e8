import { useEffect, useLayoutEffect, useState } from 'preact/hooks'
import { AlertsView } from './alerts.js'
import { api } from './api.js'
import { EventsView } from './events/view.js'
import { count, sentence } from './format.js'
import { useLoaded } from './loading.js'
import { linkTo, useLocation } from './location.js'
import { NetworkView } from './network/view.js'
import { Icon } from './parts/icon.js'
import { QueriesView } from './queries/view.js'
import { sum } from './rates.js'
import { SubscriptionsView } from './subscriptions.js'

const VIEWS = [
  { id: 'network', View: NetworkView },
  { id: 'subscriptions', View: SubscriptionsView },
  { id: 'events', View: EventsView },
  { id: 'queries', View: QueriesView },
  { id: 'alerts', View: AlertsView },
] as const

const THEMES = ['system', 'light', 'dark'] as const
const THEME_KEY = 'covercast.theme'

interface ShellProps {
  broker: string
  isOnline: boolean
  onSignOut: (() => void) | undefined
}

export function Shell({ broker, isOnline, onSignOut }: ShellProps) {
  const { view, choices } = useLocation()
  const current = VIEWS.find(({ id }) => id === view) ?? VIEWS[0]
  const alerts = useLoaded(api.alerts, [], { everyMs: 2000 })
  const raised = sum(alerts.value?.map((query) => query.raised) ?? [])
  useEffect(() => {
    document.title = `${sentence(current.id)} · ${broker} · Covercast`
  }, [current, broker])
  useEffect(() => {
    addEventListener('keydown', followShortcut)
    return () => removeEventListener('keydown', followShortcut)
  }, [])
  return (
    <div class="shell">
      <header class="sidebar">
        <div class="brand">
          <img src="console/icon.svg" alt="" width={26} height={26} />
          Covercast
        </div>
        <nav aria-label="Views">
          {VIEWS.map(({ id }, at) => (
            <a key={id} href={linkTo(id)} aria-current={id === current.id && 'page'} aria-keyshortcuts={`${at + 1}`}>
              <Icon name={id} />
              <span>{sentence(id)}</span>
              {id === 'alerts' && raised ? <b class="badge">{count(raised)}</b> : <kbd aria-hidden>{at + 1}</kbd>}
            </a>
          ))}
        </nav>
        <div class="sidebar-foot">
          <ThemeButton />
          {onSignOut && (
            <button type="button" class="plain" onClick={onSignOut}>
              <Icon name="leave" />
              Sign out
            </button>
          )}
          <p class="connection" role="status">
            <i class={`dot ${isOnline ? 'good' : 'bad'}`} />
            <span>
              {isOnline ? 'Connected to ' : 'No answer from '}
              <b>{broker}</b>
            </span>
          </p>
        </div>
      </header>
      <main>
        <current.View broker={broker} choices={choices} alerts={alerts} />
      </main>
    </div>
  )
}

function followShortcut(event: KeyboardEvent): void {
  const isTyping = event.target instanceof Element && event.target.closest('input, textarea, select, dialog')
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return
  const view = VIEWS[Number(event.key) - 1]
  if (view) location.hash = linkTo(view.id)
  if (event.key !== '/') return
  event.preventDefault()
  document.querySelector<HTMLElement>('main textarea, main input')?.focus()
}

function ThemeButton() {
  const [theme, setTheme] = useState(THEMES.find((each) => each === localStorage.getItem(THEME_KEY)) ?? 'system')
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme
    localStorage.setItem(THEME_KEY, theme)
  }, [theme])
  const next = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length]!
  return (
    <button type="button" class="plain" onClick={() => setTheme(next)}>
      <Icon name="theme" />
      {sentence(theme)} theme
    </button>
  )
}
