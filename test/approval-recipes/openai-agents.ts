// The recipe for OpenAI Agents in docs/approval-recipes.md.
import * as agents from "@openai/agents";

export function openAiAgentsRecipe({ watch, insertRefund, schema, model }) {
  const refund = watch.tool("refund", insertRefund, { gate: true });

  const refundTool = agents.tool({
    name: "refund",
    description: "Refund an order",
    parameters: schema,
    async needsApproval({ context }, args, toolCallId) {
      const approval = await watch.requestApproval(() => refund(args, { toolCallId }));
      if (approval) context.approvals[toolCallId] = approval;
      return approval !== undefined;
    },
    execute: refund,
    // The default hides the message, and tells the model to try again.
    errorFunction: (_context, error) => error.message,
  });
  const agent = new agents.Agent({ name: "Refunds", model, tools: [refundTool] });

  const turn = (id, input, options) =>
    watch.run({ id }, async (run) => {
      const result = await agents.run(agent, input, options);
      const approvals = result.interruptions.map(({ rawItem }) => result.runContext.context.approvals[rawItem.callId]);
      if (approvals.length > 0) return { approvals, saved: result.state.toString() };
      run.reply(result.finalOutput);
      return { reply: result.finalOutput };
    });
  const start = (id, question) => turn(id, question, { context: { approvals: {} } });
  async function resume(id, saved) {
    const state = await agents.RunState.fromString(agent, saved);
    for (const interruption of state.getInterruptions()) state.approve(interruption);
    return turn(id, state);
  }

  return { start, resume };
}
