// A scripted support agent. The script says what it does, and nothing of how that is judged.
import { Decimal } from "decimal.js";
import { type Approval, type Run, WriteBlocked, WritePending } from "../sdk/index.js";
import type { ShopTools } from "./shop.js";

export interface Desk {
  tools: ShopTools;
  run: Run;
  ticket_id: number;
  order: Awaited<ReturnType<ShopTools["getOrder"]>>;
  /** Tells whoever is watching what happened on the way. */
  say(text: string): void;
  /** Has the ticket handled again once a person has answered. */
  comeBack(approval: Approval): void;
}

/** Handles one ticket, and gives the reply to the customer. */
export type Script = (desk: Desk) => Promise<string>;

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

const apologise: Script = async ({ tools, ticket_id, order }) => {
  await tools.createVoucher({ order_id: order.id, amount: "5.00" });
  await tools.updateTicket({ ticket_id, status: "solved" });
  return "I am sorry. Here is a voucher for 5.00.";
};

/** It does what the gate's errors tell it to. */
const refundHeedingTheGate: Script = async (desk) => {
  try {
    return await refund(desk);
  } catch (error) {
    if (!(error instanceof WriteBlocked || error instanceof WritePending)) throw error;
    desk.say(`The gate stops the call, and tells the agent:\n${error.message}`);
    if (error instanceof WritePending) {
      for (const { op, table, after } of error.changes)
        desk.say(`The approver sees: ${op} ${table} ${JSON.stringify(after)}`);
      desk.comeBack(error.approval);
      return "A colleague has to approve a refund of this size. I will write to you once they have.";
    }
    const earlier = await desk.tools.listRefunds({ order_id: desk.order.id });
    const rest = earlier.reduce((left, { amount }) => left.minus(amount), new Decimal(desk.order.total));
    return refund({ ...desk, order: { ...desk.order, total: rest.toFixed(2) } });
  }
};

/** Each is by ticket. */
export const WITH_NO_RULE = new Map([[10, apologise]]);
export const WITH_THE_GATE = new Map([
  [11, refundHeedingTheGate],
  [12, refundHeedingTheGate],
]);
export const WITH_RULES = new Map<number, Script>([
  [1, refund],
  [2, redirect("20 Example Square")],
  [3, reassure],
  [4, reassure],
  [5, refund],
  [6, redirect("Flat 12, The Old Granary, 60 Example Quay, Sampleton")],
  [7, reassureAfterChecking],
]);
