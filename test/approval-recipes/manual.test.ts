import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

const read = (path: string) => readFileSync(new URL(path, import.meta.url), "utf8");
const unindented = (code: string) => code.replace(/^ +/gm, "");
const sections = read("../../docs/approval-recipes.md").split(/^## /m);

test.each([
  ["LangChain and LangGraph", "langgraph.ts"],
  ["OpenAI Agents", "openai-agents.ts"],
  ["Vercel AI SDK", "vercel-ai.ts"],
  ["MCP", "mcp.ts"],
])("the manual's code for %s is the code that is tested", (heading, file) => {
  const blocks = [...sections.find((section) => section.startsWith(heading)).matchAll(/```js\n(.*?)```/gs)];
  expect(blocks).not.toEqual([]);
  for (const [, code] of blocks) expect(unindented(read(file))).toContain(unindented(code));
});
