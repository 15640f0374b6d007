import { execFile } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse, parseAllDocuments, stringify } from "yaml";
import { folderWith, writewatch } from "./support/cli.js";
import { kubernetesPrograms, startApiServer } from "./support/kubernetes.js";
import { freshDatabase, needPostgres } from "./support/postgres.js";
import { spawnNode } from "./support/service.js";
import { fromConda, need, ROOT } from "./support/tools.js";

const CHART = join(ROOT, "helm/writewatch");
const helmProgram = await need("the Helm chart", () => fromConda("kubernetes-helm", "helm"));
const kubernetes = await need("the chart on kube-apiserver", kubernetesPrograms);
const postgres = await needPostgres("the chart's settings");

const EVERYTHING = {
  rules: { configMaps: ["shop-rules", "more-rules"] },
  canary: { packVolume: { persistentVolumeClaim: { claimName: "pack" } } },
  settings: { sources: [{ name: "scratch", url: "postgres://scratch", canary: true }] },
  autoscaling: { enabled: true },
  ingress: { enabled: true, host: "writewatch.example.com", className: "nginx", tlsSecretName: "tls" },
  networkPolicy: { enabled: true, egress: [{ ports: [{ port: 5432 }] }] },
  extraEnv: [{ name: "TZ", value: "UTC" }],
  podAnnotations: { team: "agents" },
};

function helm(args, values = {}, env = {}) {
  const dir = folderWith({ "values.yaml": stringify(values) });
  // Helm must see no cluster but the test's own.
  const own = { HOME: dir, KUBECONFIG: join(dir, "none"), ...env };
  return promisify(execFile)(helmProgram, [...args, "--values", join(dir, "values.yaml")], { env: own });
}

async function render(values) {
  const { stdout } = await helm(["template", "prod", CHART], values);
  return Object.fromEntries(parseAllDocuments(stdout).map((document) => [document.get("kind"), document.toJS()]));
}

describe.skipIf(!helmProgram)("the Helm chart", () => {
  test("lints, bare and with everything on", async () => {
    for (const values of [{}, { ...EVERYTHING, serviceMonitor: { enabled: true } }]) {
      expect((await helm(["lint", "--strict", CHART], values)).stdout).toContain("0 chart(s) failed");
    }
  });

  test("renders the optional objects only on request", async () => {
    const always = ["ConfigMap", "Deployment", "Job", "PodDisruptionBudget", "Service"];
    expect(Object.keys(await render({})).sort()).toEqual(always);
    const all = await render({ ...EVERYTHING, serviceMonitor: { enabled: true, labels: { release: "metrics" } } });
    expect(Object.keys(all).sort()).toEqual(
      [...always, "HorizontalPodAutoscaler", "Ingress", "NetworkPolicy", "ServiceMonitor"].sort(),
    );
    expect(all.Deployment.spec.replicas).toBeUndefined();
    expect(all.ServiceMonitor.metadata.labels.release).toBe("metrics");
    expect(all.Service.metadata.labels).toMatchObject(all.ServiceMonitor.spec.selector.matchLabels);
    expect(all.Job.spec.template.metadata.labels).not.toMatchObject(all.Service.spec.selector);
    expect(parse(all.ConfigMap.data["writewatch.yaml"])).toMatchObject({
      publicUrl: "https://writewatch.example.com",
      canary: { pack: "/etc/writewatch/pack" },
    });
  });

  test("opens a port for gRPC only on request", async () => {
    const portsOf = ({ Service, Deployment, NetworkPolicy, ConfigMap }) => [
      Service.spec.ports.map(({ port }) => port),
      Deployment.spec.template.spec.containers[0].ports.map(({ containerPort }) => containerPort),
      NetworkPolicy.spec.ingress[0].ports.map(({ port }) => port),
      parse(ConfigMap.data["writewatch.yaml"]).grpcPort,
    ];
    const networkPolicy = { enabled: true };
    expect(portsOf(await render({ networkPolicy }))).toEqual([[4318], [4318], ["http"], undefined]);
    const withGrpc = await render({ networkPolicy, service: { grpcPort: 14317 } });
    expect(portsOf(withGrpc)).toEqual([[4318, 14317], [4318, 4317], ["http", "grpc"], 4317]);
  });

  test.each([
    [{ replicas: 3 }, "replicas"],
    [{ service: { port: "http" } }, "port"],
    [{ settings: { storeUrl: "postgres://in-the-open" } }, "storeUrl"],
    [{ canary: EVERYTHING.canary }, "scratch database"],
    [{ ingress: { enabled: true } }, "ingress.host"],
  ])("refuses %j", async (values, named) => {
    await expect(render(values)).rejects.toThrow(named);
  });

  test.skipIf(!postgres)("migrates and serves from the rendered settings", async () => {
    const { ConfigMap, Deployment, Job } = await render({ rules: { configMaps: ["shop-rules"] } });
    const [container] = Deployment.spec.template.spec.containers;
    const secret = {
      STORE_URL: await freshDatabase(),
      AUDIT_KEY: generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }),
      ADMIN_TOKEN: "admin-0123456789abcdef",
      INGEST_TOKEN: "ingest-0123456789abcdef",
      METRICS_TOKEN: "metrics-0123456789abcdef",
    };
    const envOf = ({ env }) => Object.fromEntries(env.map((one) => [one.name, secret[one.valueFrom.secretKeyRef.key]]));

    const [migration] = Job.spec.template.spec.containers;
    expect(await writewatch(migration.args, { env: envOf(migration), cwd: folderWith() })).toMatchObject({ status: 0 });

    // Folders stand in for the mounts, and a free port on loopback for the pod's address.
    const settings = parse(ConfigMap.data["writewatch.yaml"]);
    const mounts = container.volumeMounts.map(({ mountPath }) => mountPath);
    expect(mounts).toEqual(expect.arrayContaining([settings.dataDir, settings.rules]));
    expect(settings.port).toBe(container.ports[0].containerPort);
    const here = { dataDir: folderWith(), rules: join(ROOT, "rules/demo"), host: "127.0.0.1", port: 0 };
    const node = await spawnNode({ ...settings, ...here }, [], { ...secret, ...envOf(container) });
    onTestFinished(() => node.stop("SIGKILL"));

    for (const probe of [container.startupProbe, container.livenessProbe, container.readinessProbe]) {
      expect((await fetch(node.url + probe.httpGet.path)).status).toBe(200);
    }
    expect((await fetch(`${node.url}/metrics`)).status).toBe(401);
    const headers = { authorization: `Bearer ${secret.METRICS_TOKEN}` };
    expect((await fetch(`${node.url}/metrics`, { headers })).status).toBe(200);
    expect(await node.stop()).toBe(0);
  });

  test.skipIf(!kubernetes)("is accepted by kube-apiserver under the restricted pod security level", async () => {
    const cluster = await startApiServer(kubernetes);
    onTestFinished(cluster.stop);
    const install = (release, chart, values) =>
      helm(
        ["upgrade", "--install", release, chart, "--namespace", release === "space" ? "default" : "strict"],
        values,
        cluster.helmEnv,
      );
    const labels = { "pod-security.kubernetes.io/warn": "restricted" };
    const space = folderWith({
      "Chart.yaml": stringify({ apiVersion: "v2", name: "space", version: "1.0.0" }),
      "templates/namespace.yaml": stringify({
        apiVersion: "v1",
        kind: "Namespace",
        metadata: { name: "strict", labels },
      }),
    });
    await install("space", space, {});

    // No node would run the hook, so its Job is installed as a plain object.
    const { Job } = await render(EVERYTHING);
    const job = folderWith({
      "Chart.yaml": stringify({ apiVersion: "v2", name: "job", version: "1.0.0" }),
      "templates/job.yaml": stringify({ ...Job, metadata: { name: Job.metadata.name } }),
    });
    for (const result of [
      await install("job", job, {}),
      await install("prod", CHART, { ...EVERYTHING, migrations: { job: false } }),
    ]) {
      expect(result.stdout).toContain("STATUS: deployed");
      expect(result.stderr).not.toContain("PodSecurity");
    }
    const lax = await install("lax", CHART, {
      migrations: { job: false },
      securityContext: { allowPrivilegeEscalation: true },
    });
    expect(lax.stderr).toContain("PodSecurity");
  });
});
