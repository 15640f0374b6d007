import type { ReactNode } from "react";
import type { SignInFailure } from "../../server/routes/session.js";
import { apiUrl, send, useAction } from "../lib/api.js";
import { useAddress, withQuery } from "../lib/location.js";
import logo from "../logo.svg";
import { fieldsOf } from "../ui/controls.js";
import { Failure } from "../ui/states.js";

const FAILURES: Record<SignInFailure, string> = {
  provider: "The sign-in provider cannot be reached. The monitor's log has the cause.",
  refused: "The sign-in did not go through. Try again. The monitor's log has the cause.",
  client: "The sign-in provider refused the id or the secret of this monitor. Whoever runs it must check auth.oidc.",
  too_many_groups:
    "You are in too many groups for the provider to send them. Whoever runs this monitor can use app roles instead.",
  no_role: "You signed in, but your account has no role here. Ask whoever runs this monitor for one.",
};

export function SignInPage({ oidc }: { oidc: boolean }): ReactNode {
  const { pathname, search, searchParams } = useAddress();
  const failure = Object.entries(FAILURES).find(([name]) => name === searchParams.get("sign_in"))?.[1];
  const action = useAction();
  return (
    <main className="sign-in">
      <title>Sign in · Writewatch</title>
      <form
        className="card form"
        onSubmit={(event) => {
          event.preventDefault();
          const { token = "" } = fieldsOf(event.currentTarget);
          void action.run(() => send("POST", apiUrl("/session"), { token }));
        }}
      >
        <img src={logo} alt="" width={36} height={36} />
        <h1>Sign in to Writewatch</h1>
        <Failure error={action.error ?? failure} />
        {oidc && (
          <a className="button primary" href={withQuery("/auth/login", { next: failure ? "/" : pathname + search })}>
            Sign in with single sign-on
          </a>
        )}
        <label>
          {oidc ? "Or with an API token" : "API token"}
          <input name="token" type="password" required autoComplete="current-password" />
        </label>
        <button type="submit" className={oidc ? undefined : "primary"} disabled={action.busy}>
          Sign in with the token
        </button>
      </form>
    </main>
  );
}
