// What a call that ended with no error says of itself. Many tools report a failure in their result.

import { isRow, type Json } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import { type Leaf, leavesOf } from "./inspection.js";
import { plainName } from "./names.js";

const FAILED = /^\W*(error|fail(ed|ure)?|denied|declined|rejected|invalid|unable|cannot|could not)\b|\bnot.found\b/i;
const IDLE =
  /^\W*(skipped|unchanged|duplicate|exists|queued|no.?op)\b|\balready|\bno.(changes?|rows?|match)|\bnothing.to\b/i;
const TEXT_FIELD = /^(|status|result|outcome|message|msg|detail|text|code|info|note)$/;
const DONE_FIELD = /^(|created|updated|changed|modified|deleted|removed|applied|inserted|found)$/;
const COUNT_FIELD = /^(rows?|count|affected|updated|changed|modified|deleted|removed|inserted|matched)*$/;

/** False where the call asked for a trial, or its answer owns up to having done nothing, or either is hidden. */
export function saysDone({ args, result, hidden }: Call): boolean {
  return !hidden?.args && !hidden?.result && !leavesOf(args).some(isTrial) && !declines(result);
}

function isTrial([name, value]: Leaf): boolean {
  if (value === true) return /^(dryrun|preview|simulate|validateonly)$/.test(plainName(name));
  return value === false && /^(confirm(ed)?|commit)$/.test(name);
}

/** Whether a result says that the call failed or, unless `only` says otherwise, that it had nothing to do. */
export function declines(result: Json | undefined, only?: "failure"): boolean {
  // An MCP result has its words in `content`.
  const fields = isRow(result) ? [...Object.entries(result), ...leavesOf(result.content)] : [["", result] as const];
  return fields.some(([field, value]) => {
    const name = plainName(field);
    const text = typeof value === "string" && TEXT_FIELD.test(name) ? value.slice(0, 300).replaceAll("_", " ") : "";
    const isSet = !!value && leavesOf(value).length > 0;
    if (
      /^(errors?|iserror)$/.test(name) ? isSet : /^(ok|success(ful)?)$/.test(name) ? value === false : FAILED.test(text)
    )
      return true;
    if (only) return false;
    if (value === false) return DONE_FIELD.test(name);
    if (value === 0) return COUNT_FIELD.test(name);
    return /^(skipped|noop|duplicate|unchanged|already.*)$/.test(name) ? isSet : IDLE.test(text);
  });
}
