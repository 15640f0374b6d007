// A draft's text with its line numbers, and what is wrong with it.
import { type ReactNode, useRef } from "react";
import type { DraftProblems } from "../../server/routes/workbench.js";
import { Notice } from "../ui/states.js";

const MIN_ROWS = 14;

interface EditorProps {
  text: string;
  onChange(text: string): void;
  errors: DraftProblems;
  warnings: DraftProblems;
}

export function DraftEditor({ text, onChange, errors, warnings }: EditorProps): ReactNode {
  const area = useRef<HTMLTextAreaElement>(null);
  const lines = text.split("\n");
  const wrong = new Set(errors.flatMap(({ file, line }) => (file ? [] : line)));

  function goTo(line: number, column: number): void {
    const offset = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, column - 1);
    area.current?.focus();
    area.current?.setSelectionRange(offset, offset);
  }

  const listed = (problems: DraftProblems): ReactNode =>
    problems.map(({ file, line, column, message }) => (
      <p key={`${file} ${line} ${column} ${message}`}>
        {file ? (
          <code>{`${file}:${line}`}</code>
        ) : (
          <button type="button" className="link" onClick={() => goTo(line, column)}>
            Line {line}
          </button>
        )}
        : {message}
      </p>
    ));

  return (
    <>
      <div className="editor">
        <div className="gutter" aria-hidden="true">
          {[...lines.keys()].map((at) => (
            <div key={at} className={wrong.has(at + 1) ? "wrong" : undefined}>
              {at + 1}
            </div>
          ))}
        </div>
        <textarea
          ref={area}
          aria-label="The draft, as YAML"
          aria-invalid={errors.length > 0}
          value={text}
          rows={Math.max(lines.length + 1, MIN_ROWS)}
          wrap="off"
          spellCheck={false}
          autoCapitalize="off"
          onChange={(event) => onChange(event.target.value)}
        />
      </div>
      {errors.length > 0 && <Notice tone="bad">{listed(errors)}</Notice>}
      {warnings.length > 0 && <Notice tone="warn">{listed(warnings)}</Notice>}
    </>
  );
}
