// A real Alertmanager on loopback: the machine's own, else Debian's, unpacked under .tools/.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { folderWith } from "./cli.js";
import { freePort, installOnce, onPath, TOOLS } from "./tools.js";

const PACKAGE = "prometheus-alertmanager";

const UNPACKED = join(TOOLS, "alertmanager");

/**
 * Unpacks Debian's package, which needs no root. That build reads its templates from a fixed path under /usr,
 * so the copy is relocated: the path becomes a relative one of the same length.
 */
function unpackDebian(program: string) {
  const cwd = folderWith();
  execFileSync("apt-get", ["download", PACKAGE], { cwd, stdio: "pipe" });
  execFileSync("dpkg-deb", ["-x", readdirSync(cwd)[0], UNPACKED], { cwd });
  const bytes = readFileSync(join(UNPACKED, "usr/bin", PACKAGE), "latin1");
  const relocated = bytes.replaceAll("/usr/share/prometheus/alertmanager", "usr//share/prometheus/alertmanager");
  writeFileSync(program, relocated, { encoding: "latin1", mode: 0o755 });
}

export async function alertmanagerProgram() {
  const program = join(UNPACKED, "alertmanager");
  return onPath(PACKAGE) ?? onPath("alertmanager") ?? installOnce(program, () => unpackDebian(program));
}

/** Starts one that passes every alert on to a webhook at once. */
export async function startAlertmanager(program: string, webhookUrl: string, port?: number) {
  const config = {
    route: { receiver: "hook", group_by: ["..."], group_wait: "0s", group_interval: "1s" },
    receivers: [{ name: "hook", webhook_configs: [{ url: webhookUrl, send_resolved: true }] }],
  };
  const dir = folderWith({ "config.yml": stringify(config) });
  const address = `127.0.0.1:${port ?? (await freePort())}`;
  const flags = [
    `--config.file=${dir}/config.yml`,
    `--storage.path=${dir}/data`,
    `--web.listen-address=${address}`,
    "--cluster.listen-address=",
  ];
  const child = spawn(program, flags, { cwd: dirname(program), stdio: "ignore" });
  const exited = once(child, "exit");
  const url = `http://${address}`;
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  const alerts = async () => (await fetch(`${url}/api/v2/alerts`)).json();
  onTestFinished(stop);
  await expect.poll(alerts).toBeInstanceOf(Array);
  return { url, alerts, stop };
}
