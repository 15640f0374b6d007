import { InputError } from "../lib/errors.js";
import { PRODUCTION } from "../model/scope.js";
import type { Judgement } from "../model/verdict.js";
import type { Db } from "../store/db.js";
import { isIntact } from "./chain.js";
import { appendAudit } from "./entries.js";
import { csvOf } from "./export-csv.js";
import { type ExportLine, LineDigest } from "./export-format.js";
import { type Inspected, Inspector } from "./inspect.js";
import type { SigningKey } from "./keys.js";
import { Omissions } from "./omissions.js";
import { type ExportRequest, endOf } from "./schemas.js";
import { sealAll } from "./seal.js";
import { hasLearnedSets, learnedSetOf } from "./sql/learned-sets.js";
import { countRuns, findRun, gapsBetween, type Selection, selectedIds } from "./sql/reads.js";
import { ruleFilesOf } from "./sql/rule-sets.js";
import type { VerifyOptions } from "./verify.js";

/** Records an export, and then gives its text in pieces. A bad request throws before any of that. */
export async function startExport(
  db: Db,
  key: SigningKey,
  actor: string,
  request: ExportRequest,
  { trusted, checkpoints }: Partial<VerifyOptions> = {},
): Promise<AsyncIterable<string>> {
  const selection = await select(db, request);
  const times = { from: selection.from.toISOString(), to: selection.to.toISOString() };
  const payload = { format: request.format, ...times };
  const [entry = 0] = await appendAudit(db, [
    { kind: "export", scope: PRODUCTION, runPk: selection.runPk, actor, payload },
  ]);
  async function* lines(): AsyncGenerator<ExportLine> {
    yield { type: "export", format: (await hasLearnedSets(db)) ? 2 : 1, entry, actor, run: request.run, ...times };
    // Whoever verifies a signed file decides which keys to trust.
    yield* bodyOf(db, key, selection, entry, { checkpoints, trusted: request.format === "csv" ? trusted : undefined });
  }
  return request.format === "csv" ? csvOf(lines()) : signed(lines(), key);
}

async function select(db: Db, { run, from = "", to }: ExportRequest): Promise<Selection> {
  if (run !== undefined) {
    const found = await findRun(db, run);
    if (!found) throw new InputError(`there is no run ${JSON.stringify(run)}`);
    return { runPk: found.pk, from: found.startedAt, to: found.endedAt };
  }
  const end = to === undefined ? new Date() : endOf(to);
  if (new Date(from) > end) throw new InputError(`the range starts (${from}) after it ends (${to ?? "now"})`);
  return { from: new Date(from), to: end };
}

/** A flaw does not end the export. It is named in the file, which then fails to verify. */
async function* bodyOf(
  db: Db,
  key: SigningKey,
  selection: Selection,
  lastId: number,
  { trusted, checkpoints = [] }: Partial<VerifyOptions>,
): AsyncGenerator<ExportLine> {
  await sealAll(db, key);
  const inspector = new Inspector(db, trusted);
  const omissions = new Omissions(db, selection, lastId);
  const sources = new VerdictSources(db);
  const entries: Record<string, number> = {};
  let proving: number | undefined;
  for await (const ids of selectedIds(db, selection, lastId)) {
    for await (const { stored, batch, payloadState, flaw } of sealedOnes(db, key, inspector, ids)) {
      const { run, review: _, ...entry } = stored;
      entries[payloadState] = (entries[payloadState] ?? 0) + 1;
      if (batch && batch.batch !== proving && isIntact(batch)) {
        yield { type: "batch", ...batch, leaves: batch.leaves.toString("base64") };
        proving = batch.batch;
      }
      omissions.note(entry.id, batch, flaw);
      if (flaw) yield { type: "flaw", ...flaw, entry: entry.id };
      else if (entry.kind === "verdict" && entry.payload) yield* sources.newIn(JSON.parse(entry.payload));
      yield { type: "entry", ...entry, runId: run?.id ?? null, payloadState };
    }
  }
  for await (const flaw of omissions.flaws(checkpoints)) yield { type: "flaw", ...flaw };
  for (const gap of await gapsBetween(db, selection)) yield { type: "gap", ...gap };
  yield { type: "coverage", runs: await countRuns(db, selection), entries };
}

/** An entry with an earlier id than the export's own may have committed after it. */
async function* sealedOnes(db: Db, key: SigningKey, inspector: Inspector, ids: number[]): AsyncGenerator<Inspected> {
  for await (const inspected of inspector.inspect(ids)) {
    if (inspected.batch || inspected.flaw) yield inspected;
    else yield* await sealAll(db, key).then(() => inspector.inspect([inspected.stored.id]));
  }
}

/** The rules and learned sets that verdicts were reached by, each once. */
class VerdictSources {
  private readonly given = new Set<string>();

  constructor(private readonly db: Db) {}

  async *newIn({ verdict, evidence }: Partial<Judgement>): AsyncGenerator<ExportLine> {
    const [rules, learned] = [verdict?.rulesVersion, evidence?.stock?.learned];
    if (rules !== undefined && this.isNew(`rules ${rules}`)) {
      const files = await ruleFilesOf(this.db, rules);
      if (files) yield { type: "rules", version: rules, files };
    }
    if (learned !== undefined && this.isNew(`learned ${learned}`)) {
      const set = await learnedSetOf(this.db, learned);
      if (set) yield { type: "learned", version: learned, set };
    }
  }

  private isNew(name: string): boolean {
    return this.given.size < this.given.add(name).size;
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
