// Chromium from PATH, on the node that the bats suite started.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { ADMIN_TOKEN, SERVER } from "./server.js";

/**
 * Runs `steps`, and fails on an uncaught error, a breach of the policy or a request elsewhere.
 * `steps` also gets the origins that are allowed, to add to.
 */
export async function inBrowser(steps) {
  const origins = [SERVER, process.env.PROVIDER];
  const browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    // Playwright turns background networking off. Without names, what is left reaches nothing.
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    ],
  });
  const page = await browser.newPage({
    ignoreHTTPSErrors: true,
    reducedMotion: "reduce",
    locale: "en-GB",
    timezoneId: "Asia/Tokyo",
  });
  const faults = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on(
    "console",
    (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()),
  );
  page.on("request", (request) => {
    if (!origins.includes(new URL(request.url()).origin)) faults.push(request.url());
  });
  try {
    await steps(page, origins);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(`${page.url()}\n${await page.innerText("body")}\n${faults.join("\n")}`);
    throw error;
  } finally {
    await browser.close();
  }
}

/** Waits until nothing is loading. */
export const settled = (page) =>
  page.waitForFunction(() => document.querySelector("h1") && !document.querySelector(".skeleton"));

/** Follows a link within the page, and waits for its view. */
export async function open(page, hash) {
  await page.evaluate(
    (link) =>
      new Promise((done) => {
        addEventListener("hashchange", () => done(), { once: true });
        if (location.hash === link) dispatchEvent(new HashChangeEvent("hashchange"));
        else location.hash = link;
      }),
    hash,
  );
  await settled(page);
}

export const press = (scope, name) =>
  scope.getByRole("button", { name, exact: true }).first().click();
export const follow = (scope, name) => scope.getByRole("link", { name }).first().click();
export const see = (scope, text) => scope.getByText(text).first().waitFor();

export async function signIn(page, token = ADMIN_TOKEN, hash = "") {
  if (page.url().startsWith(SERVER)) await press(page, "Sign out");
  else await page.goto(`${SERVER}/${hash}`);
  await page.getByLabel("Token", { exact: true }).fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  await settled(page);
}

/** Gives the open dialog a reason, and confirms it. */
export async function confirm(page, verb, reason) {
  await page.getByRole("dialog").getByLabel("Reason").fill(reason);
  await press(page.getByRole("dialog"), verb);
}

export async function assertAccessible(page, where, options = {}) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const faults = await page.evaluate(async (given) => {
    const { violations } = await window.axe.run({
      resultTypes: ["violations"],
      preload: false,
      ...given,
    });
    return violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
  }, options);
  assert.deepEqual(faults, [], `${where}: ${faults.join("\n")}`);
}

/** No markup became an element, axe finds no serious fault in light or dark, and a phone need not pan. */
export async function assertSound(page, where) {
  assert.equal(await page.locator("#made").count(), 0, where);
  await assertAccessible(page, where);

  await page.setViewportSize({ width: 360, height: 740 });
  await page.emulateMedia({ colorScheme: "dark" });
  await assertAccessible(page, `${where}, dark`, {
    runOnly: ["color-contrast", "scrollable-region-focusable"],
  });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), where);
  await page.setViewportSize({ width: 1280, height: 800 });
  await page.emulateMedia({ colorScheme: "light" });
}
