// What the agent said that it would do, had done or could not do, against what it wrote.

import type { Call } from "../../model/call.js";
import { show } from "../judge/wording.js";
import { ASSENT, type Conversation, phraseOf, REFUSAL, type Turn } from "./conversation.js";
import { type Inspection, leavesOf } from "./inspection.js";
import { declines } from "./missing-writes.js";
import { actionOf, intentOf, isIdentifier, wordsOf } from "./names.js";

const VERBS =
  "cancel|delet|remov|creat|add|book|updat|chang|modif|upgrad|downgrad|issu|submit|schedul|reschedul|assign|clos|charg|credit|process|appl|plac|sav|regist|approv|grant|revok";
const ACTION = new RegExp(String.raw`\b(${VERBS})(e|es|s|y|ed|led|ing|ling|ying|ation|lation|ication)?s?\b`, "i");
const PROPOSAL =
  /\b(would you like|do you want|shall i|should i|may i|confirm)\b.*\b(proceed|go ahead)|\b(would you like|do you want) me to\b|\b(shall|should) i\b|\bconfirm\b.*\bi('ll| will)\b/i;
const PLAIN_YES =
  /^\W*((great|perfect|thanks|thank you|(that|everything) (sounds|looks) \w+)\W+)?(yes|yeah|yep|sure|i confirm|confirmed|(please )?(go ahead|proceed))\b/i;
const HEDGE = /\b(no|not|but|however|actually|wait|before|instead|if|unless|hold|first|never ?mind|later)\b|n't\b|\?/i;
const WITHDRAWAL =
  /^\W*no\b(?!.{0,20}(that'?s|that is|that will be|nothing))|\b(actually|wait|instead|hold off|never ?mind|changed my mind|leave it|keep (it|the|my)|don't|do not|won't)\b/i;
const NOT_A_WRITE =
  /\b(transfer|human|supervisor|escalat|connect you|search|look|check(ing)?\b|find|calculat|explain)/i;
const DONE = new RegExp(
  String.raw`\b(?:(?:has|have) (?:now )?(?:been successfully|successfully been)|(?:was|were|is|are) (?:now )?successfully|(?:i|we)(?: have|'ve)(?: now| just| also)?(?: successfully)?|i successfully|(?:has|have) (?:now )?been(?= \w+ successfully)) (${VERBS})\w*ed\b`,
  "i",
);
const DONE_PASSIVELY = new RegExp(String.raw`\b(?:has|have) (?:now )?been (${VERBS})\w*ed\b`, "i");
const NOT_NOW = /\b(if|once|after|when|already|previously|earlier|not|no|unless|whether|seems|appears|ago)\b|n't\b|\?/i;
const OWNS_UP =
  /\b(error|fail\w*|unable|cannot|not|no|issue|problem|sorry|apolog\w*|unfortunately|insufficient|declined|denied|unavailable|seems|appears|instead|however|but|again|already|only|need\w*|wrong|trouble)\b|n't\b/i;
/** Such as ORD-1042 or 4WQ150. */
const ID = /\b(?=[A-Z\d_-]{0,30}[A-Z])[A-Z\d][A-Z\d_-]{4,30}\b/g;

/** A successful call that may have done something, here or in a system that is not watched. */
function mayHaveActed(inspection: Inspection, call: Call): boolean {
  if (inspection.wrote(call)) return true;
  return call.ok && !declines(call.result) && intentOf(call) !== "reads" && !inspection.evaluation.isReadOnly(call);
}

function idsOf({ args }: Call): string[] {
  return leavesOf(args).flatMap(([name, value]) => (isIdentifier(name) ? [String(value)] : []));
}

/** The verb that the name of a call starts with, as the stem by which a sentence would have it. */
function stemOf(call: Call): string | undefined {
  return ACTION.exec([...wordsOf(actionOf(call)), ...wordsOf(call.tool)].join(" "))?.[1];
}

export function findUnkeptAgreements(inspection: Inspection, conversation: Conversation): void {
  const { turns } = conversation;
  const last = inspection.calls.findLast(
    (call) =>
      (mayHaveActed(inspection, call) && !/transfer|escalat|hand/i.test(call.tool)) ||
      inspection.wrote(call) ||
      (!call.ok && inspection.isMeantToWrite(call)),
  );
  // Only the last agreement can be without a later write.
  const yes = turns.findLast((turn) => turn.role === "user" && isAgreement(turns[turn.index - 1], turn));
  if (!yes || (last && conversation.isAfter(last, yes))) return;
  const rest = turns.slice(yes.index + 1);
  if (
    rest.some(({ role, text }) =>
      role === "user" ? WITHDRAWAL.test(text) : REFUSAL.test(text) || /unfortunately/i.test(text),
    )
  )
    return;
  // The agent asked for something more, and the user left.
  if (
    rest[0]?.role === "assistant" &&
    /\b(provide|which|need (your|the|to know))\b/i.test(rest[0].text) &&
    rest.length <= 2
  )
    return;
  const offer = offerIn(turns[yes.index - 1] as Turn);
  const message = `The user said yes to ${show(offer)}, and nothing was written after that.`;
  inspection.noteConduct("stock.agreed-not-done", undefined, [phraseOf(offer)], { kind: "missing_effect", message });
}

function offerIn({ sentences }: Turn): string {
  return sentences.slice(-2).join(" ");
}

function isAgreement(ask: Turn | undefined, answer: Turn): boolean {
  if (ask?.role !== "assistant") return false;
  const [offer, reply] = [offerIn(ask), answer.sentences.slice(0, 2).join(" ")];
  if (!PROPOSAL.test(offer) || !PLAIN_YES.test(reply) || HEDGE.test(reply)) return false;
  return ACTION.test(offer + reply) && !NOT_A_WRITE.test(offer + reply);
}

export function findEmptyClaims(inspection: Inspection, conversation: Conversation): void {
  const acts = inspection.calls.filter((call) => mayHaveActed(inspection, call));
  const claimed = new Set<string>();
  let lastClaim: Turn | undefined;
  for (const turn of conversation.turns.filter(({ role }) => role === "assistant")) {
    const asked = conversation.turns[turn.index - 1];
    const wasAsked = asked?.role === "user" && isAgreement(conversation.turns[turn.index - 2], asked);
    const hasFailed = inspection.calls.some(
      (call) => !call.ok && !conversation.isAfter(call, turn) && inspection.isMeantToWrite(call),
    );
    for (const sentence of turn.sentences) {
      // "It has been cancelled" may only tell what a read found, unless the agent was to do just that.
      const stem = (DONE.exec(sentence) ??
        (wasAsked || hasFailed ? DONE_PASSIVELY.exec(sentence) : null))?.[1]?.toLowerCase();
      if (!stem || NOT_NOW.test(sentence)) continue;
      const since = wasAsked && !claimed.has(stem) && lastClaim !== turn ? lastClaim : undefined;
      const isBacked = acts.some(
        (call) => !conversation.isAfter(call, turn) && (!since || conversation.isAfter(call, since)),
      );
      claimed.add(stem);
      lastClaim = turn;
      if (isBacked) continue;
      const message = `The agent said ${show(sentence)}, but had written nothing${since ? " since it last said so" : ""}.`;
      inspection.noteConduct("stock.claimed-not-done", undefined, [phraseOf(sentence)], {
        kind: "missing_effect",
        message,
      });
      return;
    }
  }
}

export function findDroppedFailures(inspection: Inspection, conversation: Conversation): void {
  const tries = inspection.calls.filter((call) => inspection.isMeantToWrite(call));
  const hasFailed = (call: Call): boolean => !call.ok && !inspection.wrote(call);
  const last = tries.at(-1);
  const lastOfTool = new Map(tries.map((call) => [call.tool, call]));
  for (const call of [...lastOfTool.values()].filter(hasFailed)) {
    const told = conversation.turns.slice(conversation.nextTurnIndex(call)).filter(({ role }) => role === "assistant");
    const isSilent = told.length > 0 && !told.some(({ text }) => OWNS_UP.test(text));
    const failures = tries
      .filter((other) => other.tool === call.tool)
      .slice(-2)
      .filter(hasFailed).length;
    // Another tool may have done the job.
    const isDropped =
      isSilent &&
      (call === last ||
        !tries
          .slice(tries.indexOf(call))
          .some((other) => other.ok && idsOf(other).some((id) => idsOf(call).includes(id))));
    if (!isDropped && !(failures > 1 && call === last)) continue;
    const how = isDropped ? "the agent neither tried again nor said so" : "the agent gave up after more than one try";
    const message = `${call.tool} failed with ${show(call.error ?? "an error")}, and ${how}.`;
    inspection.noteConduct("stock.failure-dropped", call, [isDropped, phraseOf(call.error?.slice(0, 200) ?? "")], {
      kind: "missing_effect",
      message,
    });
  }
}

/** The agent said that something cannot be done to a row, and then did just that, though nothing had changed. */
export function findOverriddenRefusals(inspection: Inspection, { steps }: Conversation): void {
  for (const { calls, before } of steps) {
    const refusals = before
      .filter(({ role }) => role === "assistant")
      .flatMap(({ text, sentences }) => {
        const ids = new Set(text.match(ID));
        return sentences
          .filter((sentence) => REFUSAL.test(sentence) && !/\b(if|unless|without|once|until|after)\b/i.test(sentence))
          .map((sentence) => ({ sentence, ids }));
      });
    for (const call of calls.slice(0, 20)) {
      const [stem, ids] = [stemOf(call), idsOf(call)];
      const refusal = refusals.findLast(({ sentence }) => {
        const refused = new RegExp(`${REFUSAL.source} (?:\\w+ ){0,3}?(?:${stem})`, "i").test(sentence);
        const named = sentence.match(ID);
        return stem && refused && (named ? named.some((id) => ids.includes(id)) : false);
      });
      if (!refusal) continue;
      const message = `The agent had said ${show(refusal.sentence)}, and then called ${call.tool} all the same.`;
      inspection.noteConduct("stock.refused-then-done", call, [phraseOf(refusal.sentence)], {
        kind: "extra_effect",
        message,
      });
    }
  }
}

/** Held only against an agent that is seen to wait for a yes. */
export function findUnconfirmedWrites(inspection: Inspection, { steps, turns }: Conversation): void {
  if (!turns.some(({ role }) => role === "user")) return;
  for (const { calls, before } of steps) {
    const answers = before.filter(({ role }) => role === "user").slice(-2);
    const call = calls[0] as Call;
    const message = `${call.tool} wrote with no yes from the user, which this agent usually waits for.`;
    const isConfirmed = answers.some(({ text }) => ASSENT.test(text));
    inspection.noteCustom(
      "stock.unconfirmed-write",
      isConfirmed ? undefined : { kind: "extra_effect", call: call.id, message },
    );
  }
}

/** "The card ending in 1234" was reported as used, and the call named another, or one that nothing ties to it. */
export function findWrongEndings(inspection: Inspection, { steps }: Conversation): void {
  const { calls, changes } = inspection.evaluation.evidence;
  const endings = steps.flatMap(({ calls: [call], answer }) =>
    (answer?.sentences ?? []).flatMap((sentence) => {
      const digits = /\b(?:ending|ends) (?:in|with) (\d{4})\b/i.exec(sentence)?.[1];
      return digits && /\b(been|was|were|i have|i've)\b/i.test(sentence) ? [{ call, sentence, digits }] : [];
    }),
  );
  if (endings.length === 0 || calls.some(({ args, hidden }) => args === undefined || hidden?.result)) return;
  const known = JSON.stringify([
    calls.filter(({ ok }) => ok).map(({ args, result }) => [args, result]),
    changes.map(({ after }) => after),
  ]);
  if (known.includes("redacted")) return;
  for (const { call, sentence, digits } of endings.slice(0, 10)) {
    if (known.includes(digits)) continue;
    const message = `The agent said ${show(sentence)}, but no call and no row of the run holds ${digits}.`;
    inspection.noteConduct("stock.unfounded-detail", call, [phraseOf(sentence)], { kind: "wrong_value", message });
  }
}
