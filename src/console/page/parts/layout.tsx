import type { ComponentChildren } from 'preact'
import type { ApiError } from '../api.js'
import { Icon } from './icon.js'

export type Tone = 'good' | 'warn' | 'bad' | 'plain'

interface Parent {
  children?: ComponentChildren
}

export function Heading({ title, about, children }: Parent & { title: string; about: string }) {
  return (
    <div class="heading">
      <div>
        <h1>{title}</h1>
        <p class="quiet">{about}</p>
      </div>
      <div class="controls">{children}</div>
    </div>
  )
}

export function Card({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      <div class="card-head">
        <h2>{title}</h2>
        <div class="controls">{aside}</div>
      </div>
      {children}
    </section>
  )
}

interface TileProps extends Parent {
  label: string
  value: string
  note?: string
  tone?: Tone
}

export function Tile({ label, value, note, tone = 'plain', children }: TileProps) {
  return (
    <div class="card tile">
      <span class="quiet">{label}</span>
      <strong class={tone}>{value}</strong>
      <span class="quiet small">{note}</span>
      {children}
    </div>
  )
}

export function Pill({ tone, children }: Parent & { tone: Tone }) {
  return <span class={`pill ${tone}`}>{children}</span>
}

export function Notice({ tone, children }: Parent & { tone: Tone }) {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon name="warning" />
      <span>{children}</span>
    </div>
  )
}

/** What a grant does not allow is no fault, and is said calmly. */
export function Failure({ error }: { error: ApiError | undefined }) {
  return error ? <Notice tone={error.code === 'forbidden' ? 'plain' : 'bad'}>{error.message}</Notice> : null
}

interface ChoiceProps {
  label: string
  value: string
  options: readonly string[]
  names?: ReadonlyMap<string, string>
  onChoose(value: string): void
}

export function Choice({ label, value, options, names, onChoose }: ChoiceProps) {
  return (
    <label class="choice">
      <span class="quiet">{label}</span>
      <select aria-label={label} value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
        {(options.includes(value) ? options : [value, ...options]).map((option) => (
          <option key={option} value={option}>
            {names?.get(option) ?? option}
          </option>
        ))}
      </select>
    </label>
  )
}

export function Search({ label, value, onInput }: { label: string; value: string; onInput(text: string): void }) {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={(event) => onInput(event.currentTarget.value)}
    />
  )
}
