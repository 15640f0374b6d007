import { cloneElement, createContext, type ReactElement, type ReactNode, use, useId, useState } from "react";
import { type ApiError, useAction } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { Failure } from "./states.js";

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;
/** What is wrong, by the name of the field. */
type Problems = Record<string, string>;

const FormState = createContext<{ problems: Problems; error?: string; busy: boolean }>({ problems: {}, busy: false });

/** The fields that were filled in. */
function fieldsOf(form: HTMLFormElement): Record<string, string> {
  const fields = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
  return Object.fromEntries(fields.filter(([, value]) => value));
}

function problemOf(control: Control): string {
  const blank = control.required && control.willValidate && !control.validity.badInput && control.value.trim() === "";
  return blank ? "Fill this in." : control.validationMessage;
}

interface FormProps {
  className?: string;
  /** A rejection shows beside the fields that its `fields` names, and otherwise in `FormFailure`. */
  onSubmit(fields: Record<string, string>): unknown;
  children: ReactNode;
}

/** Says what is wrong beside each `Field`, whether the browser or the server finds it. */
export function Form({ className = "form", onSubmit, children }: FormProps): ReactNode {
  const { busy, error, run } = useAction();
  const [problems, setProblems] = useState<Problems>({});

  async function submit(form: HTMLFormElement): Promise<void> {
    const controls = [...form.querySelectorAll<Control>("input, select, textarea")];
    /** Shows the problems, and returns those that have no `Field` to stand beside. */
    function show(found: Problems): string[] {
      const wrong = controls.filter((control) => Object.hasOwn(found, control.name) && control.closest(".field"));
      setProblems(found);
      wrong[0]?.focus();
      return Object.keys(found).filter((name) => !wrong.some((control) => control.name === name));
    }

    const invalid = controls.filter(problemOf);
    const found = Object.fromEntries(invalid.map((control) => [control.name, problemOf(control)]));
    const [unplaced] = show(found);
    if (unplaced !== undefined) throw new Error(`${unplaced}: ${found[unplaced]}`);
    if (invalid.length > 0) return;
    try {
      await onSubmit(fieldsOf(form));
    } catch (refusal) {
      const { fields = {} } = refusal as Partial<ApiError>;
      if (show(fields).length > 0 || Object.keys(fields).length === 0) throw refusal;
    }
  }

  return (
    <form
      noValidate
      className={className}
      onInput={({ target }) => setProblems(({ [(target as Control).name]: _, ...others }) => others)}
      onSubmit={(event) => {
        event.preventDefault();
        const form = event.currentTarget;
        void run(() => submit(form));
      }}
    >
      <FormState value={{ problems, error, busy }}>{children}</FormState>
    </form>
  );
}

interface FieldProps {
  label: ReactNode;
  hint?: ReactNode;
  /** One input, select or textarea, named as the request names it. */
  children: ReactElement<{ name: string }>;
}

export function Field({ label, hint, children }: FieldProps): ReactNode {
  const id = useId();
  const { problems } = use(FormState);
  const problem = Object.hasOwn(problems, children.props.name) ? problems[children.props.name] : undefined;
  const described = { id, "aria-invalid": Boolean(problem), "aria-describedby": `${id}-note` };
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { ...children.props, ...described })}
      <div id={`${id}-note`}>
        {problem && (
          <p className="problem" role="alert">
            {sentence(problem)}
          </p>
        )}
        {hint && <small>{hint}</small>}
      </div>
    </div>
  );
}

/** A refusal that is no one field's fault. */
export function FormFailure(): ReactNode {
  return <Failure error={use(FormState).error} />;
}

export function Submit({ primary = true, children }: { primary?: boolean; children: ReactNode }): ReactNode {
  return (
    <button type="submit" className={primary ? "primary" : undefined} disabled={use(FormState).busy}>
      {children}
    </button>
  );
}
