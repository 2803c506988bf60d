// Measures the page on a node that tests/bench/fleet_tool has filled. scripts/bench-page runs it.
// It checks what each view shows, and prints the times without judging them.
import assert from "node:assert/strict";
import { loadavg } from "node:os";
import { inBrowser, open, press, see, settled, signIn } from "./support/browser.js";
import { api, lock, stateOf, write } from "./support/server.js";

const [count, pictures] = [Number(process.argv[2]), process.argv[3]];
assert.ok(count > 100, "The tree shows closed folders only with over 100 states");
const TEAMS = 40;
const nameOf = (n) =>
  `team${String(n % TEAMS).padStart(2, "0")}/stack${String(n).padStart(4, "0")}`;
// This state is on the last page of the list, so its badges show only once all pages are there.
const last = nameOf(count - (count % TEAMS) - 1);

await write(last, stateOf(1, {}), 412);
await lock(last);

const filled = performance.now();
while (!(await api("GET", "/v1/search?q=item99")).index.complete);
await api("GET", "/v1/audit");
console.log(`The index caught up in ${Math.round((performance.now() - filled) / 1000)} s.\n`);

await inBrowser(async (page) => {
  const rows = page.locator("tbody tr");
  const loaded = () => see(page, new RegExp(`^All${count.toLocaleString("en-GB")}$`));
  let requests = [];
  page.on("requestfinished", (request) => requests.push(request.sizes()));

  async function measure(label, steps) {
    requests = [];
    const start = performance.now();
    await steps();
    const ms = Math.round(performance.now() - start);
    const sizes = await Promise.all(requests);
    const bytes = sizes.reduce((sum, size) => sum + Math.max(0, size.responseBodySize), 0);
    console.log(`| ${label} | ${ms} ms | ${sizes.length} | ${Math.round(bytes / 1000)} kB |`);
    if (pictures) await page.screenshot({ path: `${pictures}/${label.replace(/\W+/g, "-")}.png` });
  }
  const view = (label, hash) => measure(label, () => open(page, hash));

  await signIn(page, undefined, "#/search");
  console.log("| Step | Time | Requests | Received |\n|---|---|---|---|");
  await view("Tree: the first rows", "#/");
  await loaded();
  await open(page, "#/search");
  await measure("Tree: all states, with the counts", async () => {
    await open(page, "#/");
    await loaded();
  });
  await see(page, "1 locked");
  await see(page, "Refused1");
  await measure("Tree: opening a folder", async () => {
    await press(page, "team07");
    await see(page, "stack0007");
  });
  await measure("Tree: a filter", async () => {
    await page.getByLabel("Filter states").fill(last);
    await page.getByRole("link", { name: last }).waitFor();
  });
  await measure("Tree: back from a state", async () => {
    await open(page, `#/states/${last}`);
    await page.goBack();
    await page.getByRole("button", { name: "team39" }).waitFor();
  });
  await page.getByText("Loading more states").waitFor({ state: "detached" });

  await view("Search: one resource", `#/search?q=${last.split("/")[1]}-item99`);
  await see(page, last);
  await view("Search: a common type", "#/search?q=aws_subnet");
  assert.equal(await rows.count(), 100);

  await view("Audit: the first page", "#/audit");
  await measure("Audit: the next page", async () => {
    await press(page, "Show more");
    await rows.nth(200).waitFor();
    await settled(page);
  });
  await view("Audit: one folder", "#/audit?prefix=team07/");
  await view("Audit: one state", `#/audit?prefix=${nameOf(0)}&exact=true`);
  assert.equal(await page.getByRole("link", { name: nameOf(0) }).count(), 20);
  await view("Audit: a rare kind", "#/audit?kind=refusal");
  await see(page, last);
  await view("Audit: a commit that nothing has", "#/audit?commit=3f9c2e1");
  console.log(`\nThe load average was ${loadavg()[0].toFixed(1)}.`);
});
