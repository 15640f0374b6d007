import { caseYaml, demandsOfReview } from "../../authoring/saved-case.js";
import { HttpError } from "../../lib/errors.js";
import { reviewsOfRun } from "../../reviews/sql.js";
import { requireJudgement, requireRun } from "../../runs/stored.js";
import type { Db } from "../../store/db.js";
import { ScopeQuery } from "../paging.js";
import { type Route, route } from "../route.js";

export const testCaseRoutes = (db: Db): Route[] => [
  route({
    method: "get",
    path: "/api/v1/runs/:id/test-case",
    summary: "A reviewed run as a YAML case for `writewatch rules test`, which holds the rules to the review",
    role: "viewer",
    query: ScopeQuery,
    async handle({ params, query, response }) {
      const run = await requireRun(db, query.scope, params.id);
      if (!run.review) throw new HttpError(409, "the run has not been reviewed, so its right verdict is not known");
      // Other rules may have judged the run since, and dropped the findings that the review is about.
      const [review] = (await reviewsOfRun(db, run.pk)).sort((a, b) => b.entryId - a.entryId);
      const judgement = await requireJudgement(db, run, review?.revision);
      const yaml = caseYaml(
        demandsOfReview(judgement, run.review === "false_alarm", run.spotCheck),
        judgement.evidence,
      );
      response.attachment(`${run.id.replace(/[^\w-]+/g, "-")}.test.yaml`).send(yaml);
    },
  }),
];
