import { fileURLToPath } from "node:url";

/** The example shop's rules. */
export const DEMO_RULES: string = fileURLToPath(new URL("../../rules/demo", import.meta.url));

/** The example shop as a pack, which the canary replays when it is given no other. */
export const DEMO_PACK: string = fileURLToPath(new URL("./pack", import.meta.url));
