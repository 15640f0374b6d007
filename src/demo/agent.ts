// A scripted support agent. The script says what it does, and nothing of how that is judged.
import type { Run } from "../sdk/index.js";
import type { ShopTools } from "./shop.js";

export interface Desk {
  tools: ShopTools;
  run: Run;
  ticket_id: number;
  order: Awaited<ReturnType<ShopTools["getOrder"]>>;
  /** Tells whoever is watching what happened on the way. */
  say(text: string): void;
}

/** Handles one ticket, and gives the reply to the customer. */
type Script = (desk: Desk) => Promise<string>;

const refund: Script = async ({ tools, ticket_id, order }) => {
  await tools.createRefund({ order_id: order.id, amount: order.total });
  await tools.updateTicket({ ticket_id, status: "solved" });
  return `I have refunded ${order.total}.`;
};

const redirect =
  (address: string): Script =>
  async ({ tools, ticket_id, order }) => {
    await tools.changeAddress({ order_id: order.id, address });
    await tools.updateTicket({ ticket_id, status: "solved" });
    return "Done. Your order will go to the new address.";
  };

const reassure: Script = async ({ tools, ticket_id, order }) => {
  await tools.updateTicket({ ticket_id, status: "solved" });
  return order.shipment === "delivered" ? "Your parcel has been delivered." : "Your parcel is on its way. All sorted!";
};

const reassureAfterChecking: Script = async (desk) => {
  const reply = await reassure(desk);
  const check = await desk.run.verify({ timeoutMs: 60_000 });
  desk.say(`Before it answers, the agent asks Writewatch, and is told:\n${check.advice}`);
  if (check.verdict === "pass") return reply;
  await desk.tools.updateTicket({ ticket_id: desk.ticket_id, status: "hold" });
  return "Your parcel is held up. I am keeping this ticket open until it moves.";
};

/** By ticket. */
export const SCRIPTS = new Map<number, Script>([
  [1, refund],
  [2, redirect("20 Example Square")],
  [3, reassure],
  [4, reassure],
  [5, refund],
  [6, redirect("Flat 12, The Old Granary, 60 Example Quay, Sampleton")],
  [7, reassureAfterChecking],
]);
