import { execFileSync } from "node:child_process";
import { machine } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { aptCache, fromDebian, onPath } from "./tools.js";

const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const INSTALL = ["install", "-y", "--no-install-recommends", "chromium"];

/** The machine's Chromium or Chrome, else Debian's: installed for root, and unpacked under .tools/ for others. */
async function findChromium() {
  const found = ["chromium", "chromium-browser", "google-chrome"].map(onPath).find(Boolean);
  if (found) return { executablePath: found };
  if (!onPath("apt-get")) throw new Error("Chromium is not installed, and there is no apt-get to install it");
  aptCache("show", "chromium");
  const aptGet = (...args) =>
    execFileSync("apt-get", args, {
      env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
      stdio: "pipe",
    }).toString();
  if (process.getuid?.() === 0) {
    aptGet("-o", "DPkg::Lock::Timeout=300", ...INSTALL);
    return { executablePath: onPath("chromium") };
  }
  const missing = [...aptGet("--simulate", ...INSTALL).matchAll(/^Inst (\S+)/gm)].map(([, name]) => name);
  const root = await fromDebian(...new Set(["chromium", "chromium-common", ...missing]));
  const libraries = [
    `usr/lib/${machine()}-linux-gnu`,
    `usr/lib/${machine()}-linux-gnu/pulseaudio`,
    `lib/${machine()}-linux-gnu`,
  ];
  return {
    executablePath: join(root, "usr/lib/chromium/chromium"),
    env: { ...process.env, LD_LIBRARY_PATH: libraries.map((dir) => join(root, dir)).join(":") },
  };
}

export async function launchBrowser() {
  return chromium.launch({ ...(await findChromium()), args: QUIET });
}

/** A page that fails its test if a script throws, the content security policy is broken, or another site is asked. */
export async function newPage(browser, node, options = {}) {
  const page = await browser.newPage(options);
  const faults = [];
  page.setDefaultTimeout(Number(process.env.WRITEWATCH_TEST_PAGE_TIMEOUT_MS ?? 60_000));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => request.url().includes(node.url) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  return page;
}
