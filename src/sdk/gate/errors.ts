// What a gated tool rejects with. Each message is worded for the model that made the call.
import type { GateOutcome } from "../../model/call.js";
import type { RowChange } from "../../model/change.js";
import type { Finding } from "../../model/finding.js";
import type { Approval } from "../../model/gate.js";

/** The call broke a rule, or with no `findings` could not be judged, for these `reasons`. No row has changed. */
export class WriteBlocked extends Error {
  override readonly name = "WriteBlocked";

  constructor(
    message: string,
    readonly findings: Finding[],
    readonly reasons: string[],
  ) {
    super(message);
  }
}

/** A person said no, or nobody answered in time. No row has changed. */
export class WriteDeclined extends Error {
  override readonly name = "WriteDeclined";

  /** There is no `approval` where the tool's own `approve` function said no. */
  constructor(
    tool: string,
    readonly approval?: Approval,
  ) {
    const why = approval?.state === "expired" ? "Nobody approved it in time" : "A person declined it";
    const note = approval?.note ? ` Their note: ${JSON.stringify(approval.note)}.` : "";
    super(
      `The call of ${tool} was not carried out, and nothing was changed. ${why}.${note} ` +
        "Do not repeat the call: tell the user that it was not done.",
    );
  }
}

/** A person has been asked. Make the same call again once they have answered. No row has changed. */
export class WritePending extends Error {
  override readonly name = "WritePending";

  constructor(
    tool: string,
    readonly approval: Approval,
    readonly changes: RowChange[],
  ) {
    super(
      `The call of ${tool} is waiting for a person's approval, and nothing has been changed yet. ` +
        "Tell the user that it is waiting, and do not say that it is done.",
    );
  }
}

/** This very call was approved and has committed before. */
export class WriteRepeated extends Error {
  override readonly name = "WriteRepeated";

  constructor(tool: string) {
    super(
      `This call of ${tool} was approved and has been carried out already. It was not made again. Do not repeat it.`,
    );
  }
}

/** The connection was lost while the call committed. */
export class CommitUnknown extends Error {
  override readonly name = "CommitUnknown";
  /** SQLSTATE transaction_resolution_unknown. */
  readonly code = "08007";

  constructor(cause: unknown) {
    super("The connection was lost during the commit, so the change may have been made. Read the record to find out.", {
      cause,
    });
  }
}

/** Past this many, findings would make a span too large to send. */
export const MAX_RECORDED_FINDINGS = 20;

/** What an error says of its call, where it is the gate's. */
export function stoppedBy(error: unknown): GateOutcome | undefined {
  if (error instanceof WritePending) return { outcome: "waiting", approval: error.approval.id };
  if (error instanceof WriteDeclined) return { outcome: "declined", approval: error.approval?.id };
  if (error instanceof WriteRepeated) return { outcome: "declined" };
  if (!(error instanceof WriteBlocked)) return undefined;
  const findings = error.findings.slice(0, MAX_RECORDED_FINDINGS);
  return findings.length > 0 ? { outcome: "blocked", findings } : { outcome: "inconclusive" };
}
