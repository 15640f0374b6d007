import { z } from "zod";
import { rowRef } from "../../evidence/changes.js";
import { parseJson, Row } from "../../lib/json.js";
import { Change } from "../../model/change.js";
import { placeFindings } from "../../model/finding-places.js";
import { Finding } from "../../model/verdict.js";
import { RunSummary } from "../../runs/replies.js";
import type { ListedRun } from "../../runs/sql/lists.js";
import { runsByPk, writesToRow } from "../../runs/sql/reads.js";
import { judgementsAtHand, summaryOf } from "../../runs/stored.js";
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
      const runs = await runsByPk(db, [...new Set(rows.flatMap((row) => row.runPks))]);
      const judgements = await judgementsAtHand(db, runs);
      const items = rows.flatMap(({ body, runPks }) => {
        const { marker: _marker, ...change }: Change = JSON.parse(body);
        const asJudged = ({ pk }: ListedRun) =>
          judgements
            .get(pk)
            ?.evidence.changes.find((c) => c.source === change.source && c.position === change.position);
        const owners = runs.filter(({ pk }) => runPks.includes(String(pk)));
        const run = owners.find(asJudged) ?? owners[0];
        if (!run) return [];
        const { verdict, evidence } = judgements.get(run.pk) ?? {};
        const judged = asJudged(run);
        const places = placeFindings(verdict?.findings ?? [], evidence?.changes ?? []);
        return {
          run: summaryOf(run, verdict),
          tool: evidence?.calls.find(({ id }) => id === judged?.call)?.tool ?? null,
          change,
          findings: [...places.keys()].filter((finding) => places.get(finding) === judged),
        };
      });
      return { items, next, table, key, problem };
    },
  }),
];
