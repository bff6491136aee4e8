import { useEffect, useState } from 'preact/hooks'

/** The address of a view, such as `#events?type=trades`, which can be bookmarked and gone back to. */
export function linkTo(view: string, choices?: Record<string, string>): string {
  return choices ? `#${view}?${new URLSearchParams(choices)}` : `#${view}`
}

export function useLocation(): { view: string; choices: URLSearchParams } {
  const [hash, setHash] = useState(location.hash)
  useEffect(() => {
    const update = () => setHash(location.hash)
    addEventListener('hashchange', update)
    return () => removeEventListener('hashchange', update)
  }, [])
  const [view = '', choices] = hash.slice(1).split('?')
  return { view, choices: new URLSearchParams(choices) }
}

export interface ViewProps {
  /** The name of the broker that serves the page. */
  broker: string
  choices: URLSearchParams
}
