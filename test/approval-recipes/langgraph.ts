// The recipe for LangGraph in docs/approval-recipes.md.
import { Command, interrupt, MessagesAnnotation, Send, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { tool } from "langchain";

export function langGraphRecipe({ watch, insertRefund, schema, model, checkpointer, createAgent }) {
  const refund = watch.tool("refund", insertRefund, { gate: true, pause: true });

  async function refundOrPause(args, config) {
    try {
      return await refund(args, config);
    } catch (error) {
      if (error.name !== "WritePending") throw error;
      // interrupt() returns once for each resume that came too early, and then pauses.
      for (;;) interrupt(error.approval);
    }
  }
  const agent = createAgent({ model, checkpointer, tools: [tool(refundOrPause, { name: "refund", schema })] });

  const turn = (id, input) =>
    watch.run({ id }, async (run) => {
      const { messages, __interrupt__: pauses } = await agent.invoke(input, { configurable: { thread_id: id } });
      if (pauses) return { approvals: pauses.map(({ value }) => value), saved: pauses.map((pause) => pause.id) };
      run.reply(messages.at(-1).text);
      return { reply: messages.at(-1).text };
    });
  const start = (id, question) => turn(id, { messages: [{ role: "user", content: question }] });
  const resume = (id, saved) => turn(id, new Command({ resume: Object.fromEntries(saved.map((key) => [key, true])) }));

  return { start, resume };
}

/** In place of `createAgent`. */
export function ownGraph({ model, tools, checkpointer }) {
  function eachCall({ messages }) {
    const calls = messages.at(-1).tool_calls ?? [];
    return calls.length > 0 ? calls.map((call) => new Send("tools", { messages, lg_tool_call: call })) : "__end__";
  }

  return new StateGraph(MessagesAnnotation)
    .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addNode("tools", new ToolNode(tools))
    .addEdge("__start__", "model")
    .addConditionalEdges("model", eachCall)
    .addEdge("tools", "model")
    .compile({ checkpointer });
}
