import {
  BellOff,
  Bird,
  ChartColumn,
  Inbox,
  Keyboard,
  KeyRound,
  ListChecks,
  LogOut,
  type LucideIcon,
  Rows3,
  Scale,
  ScrollText,
  Siren,
  Stamp,
  SunMoon,
  Wrench,
} from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Principal } from "../server/route.js";
import type { ApprovalsPage } from "../server/routes/approvals.js";
import type { Overview } from "../server/routes/overview.js";
import { apiUrl, useApi } from "./lib/api.js";
import { count } from "./lib/format.js";
import { useKeys } from "./lib/keys.js";
import { useAddress } from "./lib/location.js";
import { signOut } from "./lib/session.js";
import { switchTheme } from "./lib/theme.js";
import logo from "./logo.svg";
import { Dialog } from "./ui/controls.js";
import { toast } from "./ui/toast.js";

const LINKS: [string, string, LucideIcon][] = [
  ["/", "Overview", ChartColumn],
  ["/runs", "Review queue", Inbox],
  ["/approvals", "Approvals", Stamp],
  ["/incidents", "Incidents", Siren],
  ["/silences", "Silences", BellOff],
  ["/rows", "Row history", Rows3],
  ["/rules", "Rules", Scale],
  ["/tools", "Tools", Wrench],
  ["/canary", "Canary", Bird],
  ["/audit", "Audit trail", ScrollText],
  ["/tokens", "API tokens", KeyRound],
  ["/start", "Get started", ListChecks],
];

const SHORTCUTS = [
  ["j", "Next run"],
  ["k", "Previous run"],
  ["Enter", "Open the run"],
  ["u", "Back to the list"],
  ["x", "Select the run"],
  ["a", "Assign to me"],
  ["c", "Confirm"],
  ["f", "False alarm"],
  ["d", "Fixed"],
  ["z", "Take back"],
  ["/", "Search the list"],
  ["?", "These shortcuts"],
];

function leave(): void {
  signOut().catch((error: Error) => toast(`You are still signed in. ${error.message}`));
}

/** On a phone the links are one row that scrolls. */
function reveal(link: HTMLAnchorElement | null): void {
  link?.parentElement?.scrollTo({ left: link.offsetLeft - link.offsetWidth });
}

export function Sidebar({ principal, canSignOut }: { principal: Principal; canSignOut: boolean }): ReactNode {
  const section = `/${useAddress().pathname.split("/")[1]}`;
  const toReview = useApi<Overview>(apiUrl("/overview", { range: "1h" }), 30_000).data?.toReview;
  const toApprove = useApi<ApprovalsPage>(apiUrl("/approvals", { limit: 1 }), 10_000).data?.waiting;
  const tallies: Record<string, number | undefined> = { "/runs": toReview, "/approvals": toApprove };
  const [helping, setHelping] = useState(false);
  useKeys({ "?": () => setHelping(true) });
  const button = (label: string, Icon: LucideIcon, onClick: () => void): ReactNode => (
    <button type="button" className="icon" aria-label={label} title={label} onClick={onClick}>
      <Icon size={16} />
    </button>
  );
  return (
    <aside className="sidebar">
      <a className="brand" href="/">
        <img src={logo} alt="" width={24} height={24} /> Writewatch
      </a>
      <nav aria-label="Pages">
        {LINKS.filter(([path]) => path !== "/tokens" || principal.role === "admin").map(([path, label, Icon]) => (
          <a
            key={path}
            href={path}
            ref={path === section ? reveal : undefined}
            aria-current={path === section ? "page" : undefined}
          >
            <Icon size={16} /> {label}
            {tallies[path] ? <span className="tally">{count(tallies[path])}</span> : null}
          </a>
        ))}
      </nav>
      <footer>
        <div className="who" title={principal.name}>
          <b>{canSignOut ? principal.name : "No login"}</b>
          <small>{canSignOut ? principal.role : "this machine only"}</small>
        </div>
        {button("Keyboard shortcuts", Keyboard, () => setHelping(true))}
        {button("Switch between light and dark", SunMoon, switchTheme)}
        {canSignOut && button("Sign out", LogOut, leave)}
      </footer>
      {helping && (
        <Dialog title="Keyboard shortcuts" onClose={() => setHelping(false)}>
          <form method="dialog" className="form">
            <ul className="shortcuts">
              {SHORTCUTS.map(([key, meaning]) => (
                <li key={key}>
                  {meaning} <kbd>{key}</kbd>
                </li>
              ))}
            </ul>
            <footer>
              <button type="submit">Close</button>
            </footer>
          </form>
        </Dialog>
      )}
    </aside>
  );
}
