// Asks for consent to a dry run's changes. No transaction is open meanwhile.
import { createHash } from "node:crypto";
import { differingColumns, digestOf, type MaskedChange } from "../../engine/gate/digest.js";
import { canonicalJson } from "../../lib/json.js";
import { type Approval, type ApprovalReason, MAX_APPROVAL_ROWS } from "../../model/gate.js";
import type { OpenCall } from "../call.js";
import { ambient } from "../context.js";
import { errorText } from "../serialize.js";
import { unjudged } from "./attempt.js";
import { WriteDeclined, WritePending } from "./errors.js";
import type { Monitor } from "./monitor.js";
import type { GateOptions, Preview } from "./options.js";
import { callOf } from "./recorded-call.js";

export interface Asker extends Pick<GateOptions, "approve" | "pause" | "onWaiting" | "expiresInMs"> {
  call: OpenCall;
  monitor: Monitor;
  agent: string;
  /** What tells this call from another with the same arguments. */
  callKey: string | undefined;
  timeoutMs: number;
  signal: AbortSignal | undefined;
}

const MAX_REASONS = 100;
const MAX_REASON_CHARS = 5000;
const MAX_NAMED_COLUMNS = 10;

const sha256 = (value: unknown): string => createHash("sha256").update(canonicalJson(value)).digest("hex");

export class Consent {
  /** The digest of the change that has been consented to. */
  digest: string | undefined;
  approval: Approval | undefined;
  private usedUp: string | undefined;
  private lastTwoTries: [MaskedChange[], MaskedChange[]] = [[], []];
  private readonly run = ambient.getStore()?.run;

  constructor(private readonly asker: Asker) {}

  /** Committed with the change, so that the same call cannot commit again under another approval, or under none. */
  get once(): string | undefined {
    return this.asker.callKey === undefined ? undefined : sha256(this.identity());
  }

  /** Takes the changes of one try, and gives their digest. */
  note(changes: MaskedChange[]): string {
    this.lastTwoTries = [this.lastTwoTries[1], changes];
    return digestOf(changes);
  }

  whyNeverTheSame(): string {
    const columns = differingColumns(...this.lastTwoTries).slice(0, MAX_NAMED_COLUMNS);
    const where = columns.length > 0 ? `, in ${columns.join(", ")}` : "";
    return `It made another change than the approved one each time${where}. The tool may need the option \`generated\`.`;
  }

  /** Another call with the same arguments and changes has used the approval, so this one needs its own. */
  discard(): void {
    [this.usedUp, this.approval, this.digest] = [this.approval?.id, undefined, undefined];
  }

  /** Returns only with consent. */
  async obtain(preview: Preview, ofRules: ApprovalReason[]): Promise<void> {
    const { approve, pause, monitor, onWaiting, signal } = this.asker;
    const { tool, changes, digest } = preview;
    [this.approval, this.digest] = [undefined, undefined];
    if (typeof approve === "function" && (await approve(preview)) !== true) throw new WriteDeclined(tool);
    let approval = await this.request(preview, ofRules);
    if (approval?.state === "pending") {
      if (pause) throw new WritePending(tool, approval, changes);
      onWaiting?.(approval);
      approval = await monitor.wait(approval, signal).catch((error) => {
        throw signal?.aborted
          ? error
          : unjudged(tool, `The answer of its approver could not be had: ${errorText(error)}.`);
      });
    }
    if (approval && approval.state !== "approved") throw new WriteDeclined(tool, approval);
    signal?.throwIfAborted();
    [this.approval, this.digest] = [approval, digest];
  }

  /** The monitor's approval for this change, in whatever state. None where neither the tool nor a rule asks for one. */
  async request({ tool, args, changes, digest }: Preview, ofRules: ApprovalReason[]): Promise<Approval | undefined> {
    const { approve, monitor, call, agent, expiresInMs, timeoutMs, callKey } = this.asker;
    const ofTool = approve === true ? [{ rule: "tool", message: `Every call of ${tool} needs approval.` }] : [];
    const reasons = [...ofRules, ...ofTool]
      .slice(0, MAX_REASONS)
      .map(({ rule, message }) => ({ rule, message: message.slice(0, MAX_REASON_CHARS) }));
    if (reasons.length === 0) return undefined;
    if (changes.length > MAX_APPROVAL_ROWS) {
      throw unjudged(tool, `It needs approval, and changes more than the ${MAX_APPROVAL_ROWS} rows that can be shown.`);
    }
    const { id: spanId, traceId = "" } = call.record;
    const key = sha256([...this.identity(), digest]);
    const request = { key, agent, runId: this.run?.id, traceId, spanId, tool, args, reasons, changes, expiresInMs };
    try {
      const approval = await monitor.ask({ ...request, replaces: this.usedUp }, timeoutMs);
      // A call with no id of its own may be a new one, long after the answer to another.
      const isOver =
        approval.state === "expired" || (approval.state === "declined" && approval.expiresAtMs < Date.now());
      if (!isOver || callKey !== undefined) return approval;
      return await monitor.ask({ ...request, replaces: approval.id }, timeoutMs);
    } catch (error) {
      throw unjudged(tool, `It needs approval, which could not be asked for: ${errorText(error)}.`);
    }
  }

  private identity(): unknown[] {
    const { agent, call, callKey } = this.asker;
    const { tool, args } = callOf(call.record);
    // A run's id is new after a restart, unless the application gave it.
    return [agent, tool, args ?? call.record.argsText, callKey, this.run?.isNamed ? this.run.id : undefined];
  }
}
