import type { ReactNode } from "react";
import type { SignInFailure } from "../../server/routes/session.js";
import { SESSION, send } from "../lib/api.js";
import { navigate, useAddress, withQuery } from "../lib/location.js";
import logo from "../logo.svg";
import { Field, Form, FormFailure, Submit } from "../ui/form.js";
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
  const link = new URL(useAddress());
  const failure = Object.entries(FAILURES).find(([name]) => name === link.searchParams.get("sign_in"))?.[1];
  if (link.searchParams.has("sign_in")) link.searchParams.delete("sign_in");
  const next = link.pathname + link.search + link.hash;
  async function signIn(fields: Record<string, string>): Promise<void> {
    navigate(link.href, { replace: true });
    await send("POST", SESSION, fields);
  }
  return (
    <main className="sign-in">
      <title>Sign in · Writewatch</title>
      <Form className="card form" onSubmit={signIn}>
        <img src={logo} alt="" width={36} height={36} />
        <h1>Sign in to Writewatch</h1>
        <Failure error={failure} />
        {oidc && (
          <a className="button primary" href={withQuery("/auth/login", { next })}>
            Sign in with single sign-on
          </a>
        )}
        <Field label={oidc ? "Or with an API token" : "API token"}>
          <input name="token" type="password" required autoComplete="off" />
        </Field>
        <FormFailure />
        <Submit primary={!oidc}>Sign in with the token</Submit>
      </Form>
    </main>
  );
}
