import { FileQuestionMark } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { followLink, useAddress } from "./lib/location.js";
import { useOwnSession } from "./lib/session.js";
import { MonitorNotices } from "./monitor-notices.js";
import { ApprovalPage } from "./pages/approval.js";
import { ApprovalsPage } from "./pages/approvals.js";
import { AuditPage } from "./pages/audit.js";
import { CanaryPage } from "./pages/canary.js";
import { CanaryRunPage } from "./pages/canary-run.js";
import { FirstRunPage } from "./pages/first-run.js";
import { IncidentPage } from "./pages/incident.js";
import { IncidentsPage } from "./pages/incidents.js";
import { OverviewPage } from "./pages/overview.js";
import { QueuePage } from "./pages/queue.js";
import { RowsPage } from "./pages/rows.js";
import { RulesPage } from "./pages/rules.js";
import { SignInPage } from "./pages/sign-in.js";
import { SilencesPage } from "./pages/silences.js";
import { TokensPage } from "./pages/tokens.js";
import { ToolsPage } from "./pages/tools.js";
import { WorkbenchPage } from "./pages/workbench.js";
import { Outcomes } from "./review/outcomes.js";
import { RunPage } from "./run/page.js";
import { Sidebar } from "./sidebar.js";
import { Boundary, Empty, Loaded } from "./ui/states.js";
import { Toasts } from "./ui/toast.js";

const PAGES: Record<string, (props: { id: string }) => ReactNode> = {
  "/": OverviewPage,
  "/runs": QueuePage,
  "/runs/:id": RunPage,
  "/approvals": ApprovalsPage,
  "/approvals/:id": ApprovalPage,
  "/incidents": IncidentsPage,
  "/incidents/:id": IncidentPage,
  "/silences": SilencesPage,
  "/rows": RowsPage,
  "/rules": RulesPage,
  "/workbench": WorkbenchPage,
  "/tools": ToolsPage,
  "/canary": CanaryPage,
  "/canary/:id": CanaryRunPage,
  "/audit": AuditPage,
  "/tokens": TokensPage,
  "/start": FirstRunPage,
};

function CurrentPage({ path }: { path: string }): ReactNode {
  const [, section, id = ""] = /^(\/[^/]*)\/?(.*)$/.exec(path) ?? [];
  const Found = PAGES[`${section}${id && "/:id"}`];
  if (Found) return <Found id={decodeURIComponent(id)} />;
  return (
    <Empty icon={FileQuestionMark} title="There is no such page">
      <a href="/">Go to the overview</a>
    </Empty>
  );
}

export function App(): ReactNode {
  const { pathname } = useAddress();
  const session = useOwnSession();
  useEffect(() => {
    addEventListener("click", followLink);
    return () => removeEventListener("click", followLink);
  }, []);
  return (
    // Once signed in, each page reports an outage for itself.
    <Loaded source={{ data: session.data, error: session.data ? undefined : session.error, mutate: session.mutate }}>
      {({ login, principal }) =>
        principal ? (
          <div className="shell">
            <a className="skip" href="#page">
              Skip to the page
            </a>
            <Sidebar principal={principal} canSignOut={login !== "none"} />
            <main id="page" tabIndex={-1}>
              <MonitorNotices />
              <Boundary key={pathname}>
                <CurrentPage path={pathname} />
              </Boundary>
            </main>
            <Toasts />
            <Outcomes />
          </div>
        ) : (
          <SignInPage oidc={login === "oidc"} />
        )
      }
    </Loaded>
  );
}
