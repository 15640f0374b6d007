import type { ReactNode } from "react";
import type { CanaryRun } from "../../canary/history/schema.js";
import { Badge } from "../ui/badges.js";

export function CanaryStatus({ run: { status, stage } }: { run: Pick<CanaryRun, "status" | "stage"> }): ReactNode {
  if (status === "red") return <Badge tone="bad">Red{stage && `: ${stage}`}</Badge>;
  return status === "green" ? <Badge tone="good">Green</Badge> : <Badge tone="info">Running</Badge>;
}
