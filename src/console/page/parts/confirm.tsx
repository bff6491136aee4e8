import { useEffect, useRef } from 'preact/hooks'

export interface Question {
  title: string
  lines: string[]
  verb: string
  act(): void
}

/** Asks before something that cannot be undone. The focus starts on Cancel. */
export function Confirm({ question, onClose }: { question: Question; onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null)
  useEffect(() => dialog.current!.showModal(), [])
  const agree = () => {
    dialog.current!.close()
    question.act()
  }
  return (
    <dialog ref={dialog} class="card" aria-label={question.title} onClose={onClose}>
      <h2>{question.title}</h2>
      {question.lines.map((line) => (
        <p key={line} class="quiet">
          {line}
        </p>
      ))}
      <div class="controls">
        <button type="button" onClick={() => dialog.current!.close()}>
          Cancel
        </button>
        <button type="button" class="danger" onClick={agree}>
          {question.verb}
        </button>
      </div>
    </dialog>
  )
}
