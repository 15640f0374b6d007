// The English that the checks on a conversation look for. Each is tried on one sentence, or on one message.

function phrase(...choices: string[]): RegExp {
  return new RegExp(choices.join("|"), "i");
}

function anyOf(words: string): string {
  return String.raw`\b(?:${words.trim().split(/,\s*/).join("|")})\b`;
}

const VERBS = `cancel|delet|remov|creat|add|book|updat|chang|modif|upgrad|downgrad|issu|submit|schedul|reschedul|assign|clos|charg|credit|process|appl|plac|sav|regist|approv|grant|revok`;
const ID = String.raw`(?=[A-Z\d_-]{0,30}[A-Z])[A-Z\d][A-Z\d_-]{4,30}\b`;

/** A verb that changes something. Its group is the stem. */
export const ACTION = phrase(String.raw`\b(${VERBS})(?:e|y|ed|led|ied|ing|ling|ying|ation|lation|ication)?s?\b`);
/** Such as ORD-1042 or 4WQ150. */
export const IDS = new RegExp(String.raw`\b${ID}`, "g");

export const PROPOSAL = phrase(
  `${anyOf("would you like, do you want, may i, confirm")}.{0,200}${anyOf("proceed, go ahead")}`,
  anyOf("would you like me to, do you want me to, shall i, should i"),
  String.raw`\bconfirm\b.{0,200}\bi(?:'ll| will)\b`,
);
/** What an agent offers to do that writes nothing. */
export const ERRAND = phrase(
  String.raw`\b(?:transfer|human|supervisor|escalat|connect you|search|look (?:up|for|into)|check(?:ing)?\b|find|calculat|explain)`,
);
export const QUESTION = phrase(anyOf("provide, which, need your, need the, need to know"));

export const PLAIN_YES = phrase(
  String.raw`^\W*(?:${anyOf(String.raw`great, perfect, thanks, thank you, (?:that|everything) (?:sounds|looks) \w+`)}\W+)?${anyOf("yes, yeah, yep, sure, i confirm, confirmed, (?:please )?go ahead, (?:please )?proceed")}`,
);
/** Anything that could be taken for a yes. */
export const ASSENT = phrase(
  anyOf(String.raw`yes, yeah, yep, sure, ok, okay, confirm\w*, proceed, go (?:ahead|with|for), do (?:it|that|so), correct,
    agreed?, (?:sounds|looks) (?:good|great|fine|right), that works, let's, i'll (?:use|take), please \w+`),
);
export const HEDGE = phrase(
  anyOf("no, not, but, however, actually, wait, before, instead, if, unless, hold, first, never ?mind, later"),
  "n't\\b",
);
export const WITHDRAWAL = phrase(
  String.raw`^\W*no\b(?!.{0,20}(?:that's|that is|that will be|nothing))`,
  anyOf(
    "actually, wait, instead, hold off, never ?mind, changed my mind, leave it, keep (?:it|the|my), don't, do not, won't",
  ),
);
/** The user asks for something else than was put to them. */
export const AMENDMENT = phrase(anyOf("instead, add, also, just, only"));

export const REFUSAL = phrase(
  anyOf("cannot, can't, can not, unable, not (?:be )?(?:possible|allowed|permitted|eligible|able), ineligible"),
);
export const CONDITION = phrase(anyOf("if, unless, once, until, after"));
/** Anything that could be taken for telling of a failure. */
export const ADMISSION = phrase(
  anyOf(String.raw`error, fail\w*, unable, cannot, not, no, issue, problem, sorry, apolog\w*, unfortunately, insufficient, declined,
    denied, unavailable, seems, appears, instead, however, but, again, already, only, need\w*, wrong, trouble`),
  "n't\\b",
);

/** The agent says that it has done something itself. The group is the verb's stem. */
export const DONE = phrase(
  String.raw`${anyOf(String.raw`(?:has|have) (?:now )?(?:been successfully|successfully been), (?:was|were|is|are) (?:now )?successfully,
    (?:i|we)(?: have|'ve)(?: now| just| also)?(?: successfully)?, i successfully, (?:has|have) (?:now )?been(?= \w+ successfully)`)} (${VERBS})\w*ed\b`,
);
/** It may only tell what a read found. */
export const DONE_BY_SOMEONE = phrase(String.raw`\b(?:has|have) (?:now )?been (${VERBS})\w*ed\b`);
export const NOT_JUST_NOW = phrase(
  anyOf("if, once, after, when, already, previously, earlier, not, no, unless, whether, seems, appears, ago"),
  "n't\\b",
  "\\?",
);

const NUMBER = String.raw`\d{1,3}(?:,\d{3}){1,4}(?:\.\d{1,2})?|\d{1,12}(?:\.\d{1,2})?`;
/** A sum of money. The number is in one of the two groups. */
export const FIGURES = new RegExp(
  String.raw`(?:[$€£¥₹]|\b(?:USD|EUR|GBP))\s?(${NUMBER})|(?<![\d.,])(${NUMBER})\s?(?:[€£]|${anyOf("USD, EUR, GBP, dollars, euros, pounds")})`,
  "gi",
);
export const QUOTE = phrase(
  anyOf(String.raw`total, difference, additional (?:cost|charge|amount|payment|fee), will (?:cost|be|receive|get|save|pay),
    would (?:cost|be), comes to, (?:cost|charge|payment|amount) (?:to|for|of|is), (?:i|we)(?:'ll| will| can) \w+`),
);
/** A sum that the user is to pay, as against one that they get. */
export const COST = phrase(anyOf("cost\\w?, price, pay, payment, charged?, difference"));
export const GAIN = phrase(anyOf("save, back, receive, credited"));
export const REPORT = phrase(
  String.raw`${anyOf("(?:has|have|had) been, was, were, will be, i have, i've, we have, we've, i")} (?:\w+ ){0,2}(?:\w+ed|paid|sent)\b`,
  anyOf("saved?, (?:amount|total) (?:charged|paid)"),
);
export const CHARGED = phrase(String.raw`${anyOf("been, was, were, i have, i've")} (?:\w+ )?charged\b`);
export const PER_UNIT = phrase(anyOf("per, each, apiece"));
export const CEILING = phrase(
  `${anyOf(String.raw`up to, budget (?:is|of), (?:no|not|\w+n't \w+) more than, \w+n't exceed, not exceed, at most, maximum of, under, less than`)} (?=[$€£])`,
);
/** Its group is the digits. */
export const LAST_DIGITS = phrase(
  String.raw`\b(?:been|was|were|i have|i've)\b.{0,200}\b(?:ending|ends) (?:in|with) (\d{4})\b`,
);

/** The same for a stock phrase, whatever ids and amounts it is filled in with. */
export function phraseOf(sentence: string): string {
  return sentence.replace(/[\w#.,-]+/g, (word) => (/\d/.test(word) ? "0" : word.toLowerCase()));
}
