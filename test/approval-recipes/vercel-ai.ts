// The recipe for the Vercel AI SDK in docs/approval-recipes.md.
import { generateText, stepCountIs, tool } from "ai";

export function vercelAiRecipe({ watch, insertRefund, schema, model }) {
  const refund = watch.tool("refund", insertRefund, { gate: true });

  const requestsIn = (messages) =>
    messages.flatMap(({ content }) => content).filter(({ type }) => type === "tool-approval-request");
  const tools = {
    refund: tool({
      inputSchema: schema,
      async needsApproval(args, { toolCallId, messages, experimental_context: approvals }) {
        // It is asked again on resuming, and false would then deny the call.
        if (requestsIn(messages).some((request) => request.toolCallId === toolCallId)) return true;
        const approval = await watch.requestApproval(() => refund(args, { toolCallId }));
        if (approval) approvals.push(approval);
        return approval !== undefined;
      },
      execute: refund,
    }),
  };

  const turn = (id, messages) =>
    watch.run({ id }, async (run) => {
      const approvals = [];
      const options = { model, tools, messages, stopWhen: stepCountIs(5), experimental_context: approvals };
      const { text, response } = await generateText(options);
      if (approvals.length === 0) {
        run.reply(text);
        return { reply: text };
      }
      const answer = ({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved: true });
      const answers = { role: "tool", content: requestsIn(response.messages).map(answer) };
      return { approvals, saved: [...messages, ...response.messages, answers] };
    });
  const start = (id, question) => turn(id, [{ role: "user", content: question }]);
  const resume = turn;

  return { start, resume };
}
