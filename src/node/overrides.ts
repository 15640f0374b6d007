export interface Override {
  /** The name of the flag, in camel case. */
  name: string;
  argument: string;
  help: string;
  /** Where the value goes. `-1` adds it to a list. */
  path: (string | -1)[];
  toValue?(text: string): unknown;
}

export const OVERRIDES = [
  { name: "host", argument: "address", help: "address to listen on (default: 127.0.0.1)", path: ["host"] },
  { name: "port", argument: "number", help: "port to listen on (default: 4318)", path: ["port"] },
  { name: "grpcPort", argument: "number", help: "also take OTLP/gRPC on this port, usually 4317", path: ["grpcPort"] },
  { name: "publicUrl", argument: "url", help: "address that people open, for links", path: ["publicUrl"] },
  { name: "dataDir", argument: "dir", help: "folder of the embedded store (default: .writewatch)", path: ["dataDir"] },
  { name: "storeUrl", argument: "url", help: "Postgres to use as the store", path: ["storeUrl"] },
  { name: "rules", argument: "dir", help: "folder of rule files", path: ["rules"] },
  { name: "logLevel", argument: "level", help: "debug, info, warn, error or silent", path: ["logLevel"] },
  {
    name: "databaseUrl",
    argument: "url",
    help: 'Postgres to watch, as the source "main"',
    path: ["sources", -1],
    toValue: (url) => ({ name: "main", url }),
  },
  {
    name: "webhookUrl",
    argument: "url",
    help: 'where alerts are posted, as the receiver "webhook"',
    path: ["alerts", "receivers", -1],
    toValue: (url) => ({ name: "webhook", type: "webhook", url }),
  },
] as const satisfies Override[];

export type OverrideName = (typeof OVERRIDES)[number]["name"];
export type SettingFlags = { config?: string } & Partial<Record<OverrideName, string>>;

export const flagOf = (name: string): string => `--${name.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
export const variableOf = (name: string): string => `WRITEWATCH_${name.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
