import { z } from "zod";
import { rowRef } from "../../evidence/changes.js";
import { parseJson, Row } from "../../lib/json.js";
import { Change } from "../../model/change.js";
import { placeFindings } from "../../model/finding-places.js";
import { Finding } from "../../model/verdict.js";
import { RunSummary } from "../../runs/replies.js";
import { type RowWrite, runsByPk, writesToRow } from "../../runs/sql/reads.js";
import { judgementsOf, summaryOf } from "../../runs/stored.js";
import type { Sql } from "../../store/db.js";
import { cutPage, Limit, pageOf } from "../paging.js";
import { type Route, route } from "../route.js";
import { findRow, type RowSearchParts } from "../row-search.js";

const Key = z
  .string()
  .max(2000)
  .describe('The primary key as JSON, such as {"id":7}. 7 and "7" name the same row')
  .transform((text, context) => {
    try {
      return Row.parse(parseJson(text));
    } catch {
      context.addIssue('expected a JSON object, such as {"id":7}');
      return z.NEVER;
    }
  });

export const RowEvent = z.object({
  run: RunSummary,
  tool: z.string().nullable(),
  change: Change.omit({ marker: true }),
  findings: z.array(Finding).describe("The run's findings about this change"),
});
export type RowEvent = z.infer<typeof RowEvent>;

const RowFound = z.object({
  table: z.string().describe("As changes name it, where it was typed differently"),
  key: Row,
  problem: z.string().nullable().describe("Why an empty list does not show that no run changed the row"),
});
export type RowFound = z.infer<typeof RowFound>;

/** A write is told with the run that was judged with it, else with the first run of its trace. */
async function eventsOf(sql: Sql, rows: RowWrite[]): Promise<RowEvent[]> {
  const runs = await runsByPk(sql, [...new Set(rows.flatMap((row) => row.runPks))]);
  const writes = rows.map(({ body, runPks }) => {
    const { marker: _marker, ...change }: Change = JSON.parse(body);
    const owner = runs.find(({ pk }) => runPks.includes(String(pk)));
    const event: RowEvent | undefined = owner && { run: summaryOf(owner, undefined), tool: null, change, findings: [] };
    return { change, runPks, event };
  });
  for await (const [run, { verdict, evidence }] of judgementsOf(sql, runs)) {
    const places = placeFindings(verdict.findings, evidence.changes);
    for (const write of writes.filter(({ runPks }) => runPks.includes(String(run.pk)))) {
      const { change } = write;
      const judged = evidence.changes.find((c) => c.source === change.source && c.position === change.position);
      if (!judged) continue;
      write.event = {
        run: summaryOf(run, verdict),
        tool: evidence.calls.find(({ id }) => id === judged.call)?.tool ?? null,
        change,
        findings: [...places.keys()].filter((finding) => places.get(finding) === judged),
      };
    }
  }
  return writes.flatMap(({ event }) => event ?? []);
}

export const rowRoutes = ({ db, ...parts }: RowSearchParts): Route[] => [
  route({
    method: "get",
    path: "/api/v1/row-history",
    summary: "The production runs that changed one row, newest change first",
    role: "viewer",
    query: z.object({
      table: z.string().min(1),
      key: Key,
      limit: Limit,
      cursor: z
        .string()
        .regex(/^\d{1,17}_/, "expected the `next` of an earlier page")
        .optional(),
    }),
    reply: pageOf(RowEvent).extend(RowFound.shape),
    async handle({ query }) {
      const { table, key, problem = null } = await findRow({ db, ...parts }, query);
      const ref = rowRef(table, key);
      const { rows, next } = cutPage(await writesToRow(db, ref, query.cursor, query.limit + 1), query.limit);
      return { items: await eventsOf(db, rows), next, table, key, problem };
    },
  }),
];
