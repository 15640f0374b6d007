import { InputError } from "../lib/errors.js";
import { PRODUCTION } from "../model/scope.js";
import type { Judgement } from "../model/verdict.js";
import type { Db } from "../store/db.js";
import type { Batch } from "./chain.js";
import { appendAudit } from "./entries.js";
import { csvOf } from "./export-csv.js";
import { type ExportLine, LineDigest } from "./export-format.js";
import type { SigningKey } from "./keys.js";
import { Removals } from "./removals.js";
import type { ExportRequest } from "./schemas.js";
import { sealAll } from "./seal.js";
import { batchOfEntry, readEntries } from "./sql/chain.js";
import { hasLearnedSets, learnedSetOf } from "./sql/learned-sets.js";
import { countRuns, findRun, gapsBetween, type Selection, selectedIds } from "./sql/reads.js";
import { ruleFilesOf } from "./sql/rule-sets.js";

/** Records an export, and then gives its text in pieces. A bad request throws before any of that. */
export async function startExport(
  db: Db,
  key: SigningKey,
  actor: string,
  request: ExportRequest,
): Promise<AsyncIterable<string>> {
  const selection = await select(db, request);
  const times = { from: selection.from.toISOString(), to: selection.to.toISOString() };
  const payload = { format: request.format, ...times };
  const [entry = 0] = await appendAudit(db, [
    { kind: "export", scope: PRODUCTION, runPk: selection.runPk, actor, payload },
  ]);
  async function* lines(): AsyncGenerator<ExportLine> {
    yield { type: "export", format: (await hasLearnedSets(db)) ? 2 : 1, entry, actor, run: request.run, ...times };
    yield* bodyOf(db, key, selection, entry);
  }
  return request.format === "csv" ? csvOf(lines()) : signed(lines(), key);
}

async function select(db: Db, { run, from = "", to }: ExportRequest): Promise<Selection> {
  if (run !== undefined) {
    const found = await findRun(db, run);
    if (!found) throw new InputError(`there is no run ${JSON.stringify(run)}`);
    return { runPk: found.pk, from: found.startedAt, to: found.endedAt };
  }
  const end = to === undefined ? new Date() : new Date(to.includes("T") ? to : `${to}T23:59:59.999Z`);
  if (new Date(from) > end) throw new InputError(`the range starts (${from}) after it ends (${to ?? "now"})`);
  return { from: new Date(from), to: end };
}

async function* bodyOf(db: Db, key: SigningKey, selection: Selection, lastId: number): AsyncGenerator<ExportLine> {
  const removals = new Removals(db);
  const versions = new Set<string>();
  const learnedVersions = new Set<string>();
  const entries: Record<string, number> = {};
  for await (const [batch, ids] of byBatch(db, key, selectedIds(db, selection, lastId))) {
    yield { type: "batch", ...batch, leaves: batch.leaves.toString("base64") };
    for await (const { run, ...entry } of readEntries(db, ids)) {
      const payloadState = await removals.stateOf(entry);
      entries[payloadState] = (entries[payloadState] ?? 0) + 1;
      const judgement: Partial<Judgement> | null =
        entry.kind === "verdict" ? JSON.parse(entry.payload ?? "null") : null;
      const version = judgement?.verdict?.rulesVersion;
      if (version !== undefined && !versions.has(version)) {
        versions.add(version);
        const files = await ruleFilesOf(db, version);
        if (files) yield { type: "rules", version, files };
      }
      const learned = judgement?.evidence?.stock?.learned;
      if (learned !== undefined && !learnedVersions.has(learned)) {
        learnedVersions.add(learned);
        const set = await learnedSetOf(db, learned);
        if (set) yield { type: "learned", version: learned, set };
      }
      yield { type: "entry", ...entry, runId: run?.id ?? null, payloadState };
    }
  }
  for (const gap of await gapsBetween(db, selection)) yield { type: "gap", ...gap };
  yield { type: "coverage", runs: await countRuns(db, selection), entries };
}

async function* byBatch(db: Db, key: SigningKey, pages: AsyncIterable<number[]>): AsyncGenerator<[Batch, number[]]> {
  for await (let ids of pages) {
    for (let first = ids[0]; first !== undefined; first = ids[0]) {
      let batch = await batchOfEntry(db, first);
      if (!batch) {
        await sealAll(db, key);
        batch = await batchOfEntry(db, first);
      }
      if (!batch) throw new Error(`entry ${first} is not in the chain. Run "audit verify"`);
      const members = new Set(batch.entryIds);
      yield [batch, ids.filter((id) => members.has(id))];
      ids = ids.filter((id) => !members.has(id));
    }
  }
}

async function* signed(lines: AsyncIterable<ExportLine>, key: SigningKey): AsyncGenerator<string> {
  const digest = new LineDigest();
  for await (const line of lines) {
    digest.add(line);
    yield `${JSON.stringify(line)}\n`;
  }
  yield `${JSON.stringify({ type: "end", key: key.publicKey, signature: key.sign(digest.statement()) })}\n`;
}
