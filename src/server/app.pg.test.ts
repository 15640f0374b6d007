import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from "vitest";
import { freshDatabase, needPostgres, sqlOnce } from "../../test/support/postgres.js";
import { call } from "../../test/support/requests.js";
import { startNode } from "../../test/support/service.js";
import { listRoutes } from "./routes.js";

describe.skipIf(!(await needPostgres("the HTTP app")))("the HTTP app", () => {
  let node: Awaited<ReturnType<typeof startNode>>;
  beforeAll(async () => {
    node = await startNode();
  });
  afterAll(() => node.stop());

  test.each([
    ["GET /api/v1/runs?limit=0", undefined, 400, "query.limit"],
    ["GET /api/v1/runs?cursor=x", undefined, 400, "earlier page"],
    ["GET /api/v1/runs?agent=a&agent=b", undefined, 400, "query.agent"],
    ["GET /api/v1/runs/%E0%A4%A", undefined, 400, "decode"],
    ["GET /api/v1/runs/a%00b", undefined, 404, "no run"],
    ["GET /api/v1/row-history?table=a&key=7", undefined, 400, "JSON object"],
    ["GET /api/v1/nothing", undefined, 404, "no route"],
    ["GET /v1/traces", undefined, 405, "takes POST"],
    ["POST /api/v1/reviews", "{", 400, "not JSON"],
    ["POST /api/v1/reviews", { decision: "fixed", runs: [{ id: 7 }] }, 400, "body.runs[0].id"],
    ["POST /api/v1/reviews", "[".repeat(100_000), 400, "64 levels"],
    ["POST /api/v1/session", { token: "x".repeat(20_000) }, 413, "16 KB"],
  ])("%s is refused with its cause (%#)", async (request, body, status, cause) => {
    expect(await call(node, request, body)).toMatchObject({ status, body: { error: expect.stringContaining(cause) } });
  });

  test("a body is JSON, and its size counts after gunzip", async () => {
    expect((await call(node, "POST /api/v1/reviews", "{}", { "content-type": "text/plain" })).status).toBe(415);
    const headers = { "content-type": "application/json", "content-encoding": "gzip" };
    const body = gzipSync(" ".repeat(17 << 20));
    expect((await fetch(`${node.url}/api/v1/reviews`, { method: "POST", headers, body })).status).toBe(413);
  });

  test("no parameter of any route is a fault of the server", async () => {
    const { paths } = await node.get("/openapi.json");
    const faults = [];
    for (const [path, { get }] of Object.entries(paths)) {
      for (const value of ["%00", "9".repeat(18), "999999999999999999_1", "0000-01-01T00:00:00Z"]) {
        const queries = get?.parameters.map((parameter) =>
          parameter.in === "query" ? `${parameter.name}=${value}` : "",
        );
        for (const query of queries ?? []) {
          const request = `GET ${path.replace(/\{\w+\}/g, value)}?${query}`;
          if ((await call(node, request)).status >= 500) faults.push(request);
        }
      }
    }
    expect(faults).toEqual([]);
  });

  test("/openapi.json describes every route, and each of its references resolves", async () => {
    const description = await node.get("/openapi.json");
    for (const { method, path, summary } of listRoutes(node)) {
      expect(description.paths[path.replace(/:(\w+)/g, "{$1}")][method].summary).toBe(summary);
    }
    const references = [...JSON.stringify(description).matchAll(/"\$ref":"#\/(.*?)"/g)].map(([, path]) =>
      path.split("/"),
    );
    expect(references.filter((path) => !path.reduce((at, step) => at?.[step], description))).toEqual([]);
    expect(description.components.schemas.getRunsByIdReply.required).toEqual(
      expect.arrayContaining(["calls", "findings"]),
    );
  });

  test("replies allow no script but the console's own, no framing and no caching", async () => {
    const { headers } = await call(node, "GET /api/v1/runs");
    expect(headers.get("content-security-policy")).toMatch(
      /^default-src 'none';script-src 'self';.*frame-ancestors 'none'/,
    );
    expect(headers.get("cache-control")).toBe("no-store");
  });

  test("a store that is down gives 503, and 200 once it is back", async () => {
    const storeUrl = await freshDatabase();
    const own = await startNode({ storeUrl });
    onTestFinished(own.stop);
    const [server, name] = [inject("postgres").url, new URL(storeUrl).pathname.slice(1)];
    await sqlOnce(server, `ALTER DATABASE ${name} ALLOW_CONNECTIONS false`);
    await sqlOnce(server, "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = $1", [name]);
    const { status, headers } = await call(own, "GET /api/v1/runs");
    expect([status, headers.has("retry-after")]).toEqual([503, true]);
    await sqlOnce(server, `ALTER DATABASE ${name} ALLOW_CONNECTIONS true`);
    await expect.poll(async () => (await call(own, "GET /api/v1/runs")).status).toBe(200);
  });
});
