import { InputError } from "./errors.js";

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

function proxyOf(name: string): URL | undefined {
  const value = (process.env[name.toLowerCase()] || process.env[name])?.trim();
  if (!value) return undefined;
  const url = URL.parse(value.includes("://") ? value : `http://${value}`);
  // It may hold a password, so it is not quoted.
  if (!url || !/^(https?|socks5):$/.test(url.protocol)) {
    throw new InputError(`${name}: expected a URL such as http://proxy.example.com:3128`);
  }
  return url;
}

export const hasProxy = (): boolean => Boolean(proxyOf("HTTP_PROXY") ?? proxyOf("HTTPS_PROXY"));

/**
 * Sends all of this process's calls through `HTTPS_PROXY` or `HTTP_PROXY`: those of `fetch`, and of undici's `request`
 * and `WebSocket`. It is for the command line alone, as an application's process is not ours to change.
 */
export async function adoptProxy(): Promise<void> {
  if (!hasProxy()) return;
  const [http, https] = [proxyOf("HTTP_PROXY"), proxyOf("HTTPS_PROXY")];
  const { EnvHttpProxyAgent, setGlobalDispatcher } = await import("undici");
  // A proxy on another machine cannot reach this one's loopback.
  const remote = [http, https].some((url) => url && !LOOPBACK.includes(url.hostname));
  const noProxy = [process.env.no_proxy || process.env.NO_PROXY || "", ...(remote ? LOOPBACK : [])];
  if (noProxy[0]?.trim() === "*") return;
  const options = { httpProxy: http?.href ?? "", httpsProxy: https?.href ?? "", noProxy: noProxy.join() };
  // Most proxies open tunnels only to port 443, so plain HTTP is forwarded. An upgrade survives only in a tunnel.
  const tunnels = new EnvHttpProxyAgent(options);
  const agent = new EnvHttpProxyAgent({ ...options, proxyTunnel: false });
  setGlobalDispatcher(
    agent.compose(
      (forward) => (request, handler) =>
        request.upgrade ? tunnels.dispatch(request, handler) : forward(request, handler),
    ),
  );
}
