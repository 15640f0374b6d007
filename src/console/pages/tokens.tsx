import { KeyRound } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { IssuedToken, Token, TokenList } from "../../server/access/tokens.js";
import { apiUrl, send, useApi, useSession } from "../lib/api.js";
import { Badge } from "../ui/badges.js";
import { CopyButton, FormDialog } from "../ui/controls.js";
import { Field } from "../ui/form.js";
import { Card, Page, Table } from "../ui/page.js";
import { Empty, Loaded, Notice } from "../ui/states.js";
import { When } from "../ui/values.js";

function TokenRow({ token, onRevoke }: { token: Token; onRevoke(): void }): ReactNode {
  const expired = token.expiresAt !== null && Date.parse(token.expiresAt) < Date.now();
  const ended = token.revokedAt ? "Revoked" : expired && "Expired";
  return (
    <tr>
      <td>
        <b>{token.name}</b>
      </td>
      <td>{token.role}</td>
      <td>
        <Badge tone={ended ? "plain" : "good"}>{ended || "In force"}</Badge>
      </td>
      <td>{token.createdBy ?? <span className="muted">the settings</span>}</td>
      <td className="number">
        <When time={token.lastUsedAt} />
      </td>
      <td className="number">
        <When time={token.expiresAt} />
      </td>
      <td className="number">
        {token.createdBy && !ended && (
          <button type="button" aria-label={`Revoke ${token.name}`} onClick={onRevoke}>
            Revoke
          </button>
        )}
      </td>
    </tr>
  );
}

function NewTokenDialog({ onIssued, onClose }: { onIssued(token: IssuedToken): void; onClose(): void }): ReactNode {
  return (
    <FormDialog
      title="New API token"
      submit="Create"
      onClose={onClose}
      onSubmit={(fields) => send<IssuedToken>("POST", apiUrl("/tokens"), fields).then(onIssued)}
    >
      <Field label="Name">
        <input name="name" required maxLength={64} placeholder="support-agent" />
      </Field>
      <Field label="Role">
        <select name="role">
          <option value="ingest">ingest: sends evidence, and reads no run</option>
          <option value="viewer">viewer: reads</option>
          <option value="reviewer">reviewer: also reviews, silences and exports</option>
          <option value="approver">approver: reads, and decides approvals</option>
          <option value="admin">admin: everything</option>
        </select>
      </Field>
      <Field label="Expires">
        <select name="expiresIn">
          <option value="">never</option>
          <option value="30d">in 30 days</option>
          <option value="90d">in 90 days</option>
          <option value="365d">in a year</option>
        </select>
      </Field>
    </FormDialog>
  );
}

export function TokensPage(): ReactNode {
  const tokens = useApi<TokenList>(apiUrl("/tokens"));
  const login = useSession().data?.login;
  const [adding, setAdding] = useState(false);
  const [issued, setIssued] = useState<IssuedToken>();
  const [revoking, setRevoking] = useState<string>();
  return (
    <Page
      title="API tokens"
      lead="Give each agent an ingest token of its own. Only a hash of a token is kept."
      actions={
        <button type="button" className="primary" onClick={() => setAdding(true)}>
          New token
        </button>
      }
    >
      {login === "none" && (
        <Notice tone="warn">
          No login is set up, so no token is asked for. Set <code>auth.required: true</code> once there is an admin
          token.
        </Notice>
      )}
      {tokens.data?.adminUntil && (
        <Notice tone="warn">
          The last admin token expires at <When time={tokens.data.adminUntil} exact />. Create another before then, or
          nobody can manage tokens here.
        </Notice>
      )}
      {issued && (
        <Notice tone="info">
          Copy token <b>{issued.name}</b> now. It is not shown again.
          <div className="trace">
            <code>{issued.token}</code> <CopyButton text={issued.token} label="Copy the token" />
          </div>
        </Notice>
      )}
      <Card>
        <Loaded source={tokens}>
          {({ items }) =>
            items.length === 0 ? (
              <Empty icon={KeyRound} title="No token yet" />
            ) : (
              <Table headings={["Name", "Role", "State", "Created by", ">Last used", ">Expires", "_Action"]}>
                {items.map((token) => (
                  <TokenRow key={token.name} token={token} onRevoke={() => setRevoking(token.name)} />
                ))}
              </Table>
            )
          }
        </Loaded>
      </Card>
      {adding && <NewTokenDialog onIssued={setIssued} onClose={() => setAdding(false)} />}
      {revoking && (
        <FormDialog
          title={`Revoke ${revoking}?`}
          submit="Revoke"
          onClose={() => setRevoking(undefined)}
          onSubmit={() => send("DELETE", apiUrl(`/tokens/${encodeURIComponent(revoking)}`))}
        >
          <p>Whatever uses it is refused at once, on every node. This cannot be undone.</p>
        </FormDialog>
      )}
    </Page>
  );
}
