import type { ComponentChildren } from 'preact'
import { useId } from 'preact/hooks'
import type { Mark } from '../../mark.js'
import { sentence } from '../format.js'
import { Highlighted } from './highlight.js'
import { Icon } from './icon.js'

/** How long typing must rest before the text is checked. */
export const TYPING_MS = 200

const TOKEN = /^(?:'[^']*'?|"[^"]*"?|[\p{L}\p{N}_$]+|[<>=!&|]+|[^\n]|)/u

interface CodeBoxProps {
  label: string
  placeholder: string
  text: string
  /** Shown only while `text` is the one that was checked. */
  checked: { text: string; marks: readonly Mark[] } | undefined
  isMultiline?: boolean
  onInput(text: string): void
  /** Enter, or in a box of several lines, Ctrl+Enter. */
  onSubmit?(): void
}

/** A plain textarea with clear text, over one layer that colours the text and another that underlines its faults. */
export function CodeBox({ label, placeholder, text, checked, isMultiline, onInput, onSubmit }: CodeBoxProps) {
  const remarksId = useId()
  const marks = checked?.text === text ? checked.marks : []
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== 'Enter' || event.isComposing || (isMultiline && !event.ctrlKey && !event.metaKey)) return
    event.preventDefault()
    onSubmit?.()
  }
  return (
    <div class="code-box">
      <div class={`layers ${isMultiline ? 'multiline' : ''} ${marks[0]?.severity ?? ''}`}>
        <pre aria-hidden="true">
          <Highlighted text={`${text} `} as="sql" />
        </pre>
        <pre aria-hidden="true" class="underlines">
          {underlined(`${text} `, marks)}
        </pre>
        <textarea
          aria-label={label}
          aria-describedby={remarksId}
          aria-invalid={marks[0]?.severity === 'error'}
          placeholder={placeholder}
          rows={1}
          spellcheck={false}
          autocapitalize="off"
          value={text}
          onInput={(event) => onInput(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
      </div>
      <div id={remarksId} class="remarks" aria-live="polite">
        {marks.map(({ severity, message, start }) => (
          <p key={start} class={`remark ${severity}`}>
            <Icon name="warning" />
            <span>
              {sentence(message)} <span class="quiet">({placeOf(text, start)})</span>
            </span>
          </p>
        ))}
      </div>
    </div>
  )
}

function underlined(text: string, marks: readonly Mark[]): ComponentChildren[] {
  const parts: ComponentChildren[] = []
  let done = 0
  for (const { severity, start, end = start + TOKEN.exec(text.slice(start))![0].length } of marks) {
    parts.push(text.slice(done, start), <mark class={severity}>{text.slice(start, end)}</mark>)
    done = end
  }
  return parts
}

function placeOf(text: string, offset: number): string {
  const lines = text.slice(0, offset).split('\n')
  return `${text.includes('\n') ? `line ${lines.length}, ` : ''}column ${[...lines.at(-1)!].length + 1}`
}
