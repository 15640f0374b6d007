// A real kube-apiserver with its etcd, on loopback. It has no nodes, so it checks and stores manifests and runs nothing.
import { spawn } from "node:child_process";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { folderWith } from "./cli.js";
import { freePort, fromConda } from "./tools.js";

export async function kubernetesPrograms() {
  return { etcd: await fromConda("etcd", "etcd"), apiserver: await fromConda("kubernetes-server", "kube-apiserver") };
}

export async function startApiServer({ etcd, apiserver }) {
  const token = randomBytes(16).toString("hex");
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const dir = folderWith({
    "tokens.csv": `${token},admin,admin,system:masters\n`,
    "accounts.key": privateKey.export({ type: "pkcs1", format: "pem" }),
  });
  const [etcdUrl, peerUrl] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const port = await freePort();
  const server = `https://127.0.0.1:${port}`;
  let log = "";
  const start = (program, flags) => {
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const child = spawn(program, args, { cwd: dir, stdio: ["ignore", "ignore", "pipe"] });
    child.stderr.on("data", (data) => {
      log = (log + data).slice(-4000);
    });
    return child;
  };
  const children = [
    start(etcd, {
      "listen-client-urls": etcdUrl,
      "advertise-client-urls": etcdUrl,
      "listen-peer-urls": peerUrl,
      "initial-advertise-peer-urls": peerUrl,
      "initial-cluster": `default=${peerUrl}`,
    }),
    start(apiserver, {
      "etcd-servers": etcdUrl,
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "endpoint-reconciler-type": "none",
      "secure-port": port,
      "cert-dir": dir,
      "token-auth-file": "tokens.csv",
      "service-account-key-file": "accounts.key",
      "service-account-signing-key-file": "accounts.key",
      "service-account-issuer": server,
      "service-cluster-ip-range": "10.96.0.0/24",
    }),
  ];
  const stop = () => {
    for (const child of children) child.kill("SIGKILL");
  };
  const caFile = join(dir, "apiserver.crt");
  const ready = () =>
    new Promise((resolve) => {
      const options = { ca: readFileSync(caFile), headers: { authorization: `Bearer ${token}` } };
      get(`${server}/readyz`, options, (response) => resolve(response.resume().statusCode === 200)).on("error", () =>
        resolve(false),
      );
    }).catch(() => false);
  for (let tries = 0; !(await ready()); tries++) {
    if (tries > 400 || children.some((child) => child.exitCode !== null)) {
      stop();
      throw new Error(`kube-apiserver did not start:\n${log}`);
    }
    await sleep(250);
  }
  const helmEnv = { HELM_KUBEAPISERVER: server, HELM_KUBETOKEN: token, HELM_KUBECAFILE: caFile };
  return { helmEnv, stop };
}
