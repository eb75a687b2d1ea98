// Lakes, servers and pages for the tests in the browser.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const BINARY = process.env.LAKE_BINARY ?? "lake";

/** A lake in a temporary folder, with a browser to look at it. */
export class Study {
  folder = mkdtempSync(join(tmpdir(), "lake-browser-"));
  options = {
    cwd: this.folder,
    env: { ...process.env, LAKE: "study", LAKE_AUTHOR: "Data Manager" },
  };
  servers = [];

  lake(...args) {
    return execFileSync(BINARY, args, {
      ...this.options,
      encoding: "utf8",
      stdio: "pipe",
      maxBuffer: Infinity,
    });
  }

  async serve(...args) {
    const server = spawn(BINARY, ["view", "--no-open", ...args], {
      ...this.options,
      stdio: ["ignore", "pipe", "ignore"],
    });
    this.servers.push(server);
    const ended = once(server, "exit").then(() => [""]);
    const [url] = await Promise.race([once(server.stdout, "data"), ended]);
    assert.ok(url, "lake view has ended");
    return String(url).trim();
  }

  file(...args) {
    const path = join(this.folder, `audit${args.join("")}.html`);
    this.lake("view", "-o", path, ...args);
    return pathToFileURL(path).href;
  }

  /** Fails on any word in the console, any dialog, and any request that is not for the page's own server. */
  async visit(url, use, options = {}) {
    this.browser ??= await chromium.launch({
      executablePath: process.env.LAKE_CHROMIUM ?? "/usr/bin/chromium",
    });
    const page = await this.browser.newPage({ viewport: { width: 1366, height: 768 }, ...options });
    page.setDefaultTimeout(60_000);
    const faults = [];
    const own = url.startsWith("file:") ? url.split("#")[0] : `${new URL(url).origin}/`;
    page.on("console", (message) => faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
    page.on("request", (request) => request.url().startsWith(own) || faults.push(request.url()));
    try {
      await page.goto(url);
      await settled(page);
      return await use(page);
    } finally {
      await page.close();
      assert.deepEqual(faults, []);
    }
  }

  async close() {
    await this.browser?.close();
    this.servers.forEach((server) => server.kill());
    rmSync(this.folder, { recursive: true });
  }
}

/** Waits until the page is that of its address, with every answer in. */
export async function settled(page) {
  await page.waitForFunction(
    () =>
      document.body.dataset.route === location.hash &&
      !document.querySelector("[aria-busy], .world:empty"),
  );
}

export async function click(page, role, name, within = "body") {
  await page
    .locator(within)
    .getByRole(role, { name, exact: typeof name === "string" })
    .first()
    .click();
  await settled(page);
}

/** Types into a search box, and waits for it to take effect. */
export async function search(page, label, text) {
  const before = await page.evaluate(() => location.hash);
  await page.getByLabel(label).fill(text);
  await page.waitForFunction((hash) => location.hash !== hash, before);
  await settled(page);
}

export function texts(page, selector) {
  return page.locator(selector).allTextContents();
}

/** The text of each cell of a grid. */
export function rows(page, selector = ".grid") {
  return page
    .locator(`${selector} tbody tr`)
    .evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
}

export async function says(page, pattern, selector = "main") {
  assert.match(await page.locator(selector).innerText(), pattern);
}
