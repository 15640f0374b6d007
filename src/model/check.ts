export interface Check {
  hop: string;
  status: "ok" | "warn" | "fail";
  /** What was found. For a warning or a failure, also its fix. */
  message: string;
}

export const ok = (hop: string, message: string): Check => ({ hop, status: "ok", message });
export const warn = (hop: string, message: string): Check => ({ hop, status: "warn", message });
export const fail = (hop: string, message: string): Check => ({ hop, status: "fail", message });
