// What a link keeps, and what the list of states and the chart say. An argument runs only that check.
import assert from "node:assert/strict";
import { follow, inBrowser, open, press, see, settled, signIn } from "./support/browser.js";
import { lock, newToken, SERVER, stateOf, write } from "./support/server.js";

const many = (count, input) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`item${index}`, input]));

/** Opens the current address anew, as its receiver would. */
async function receiveLink(page) {
  await page.reload();
  await settled(page);
}

const CHECKS = {
  async empty(page) {
    await see(page, "Connect your first state");
    await lock("first/app");
    await see(page, "No version");
    await write("first/app?ID=run-1", stateOf(1, many(2, 1)));
    await see(page, "2 resources");
  },

  async diff(page) {
    await write("linked", stateOf(1, many(30, 1)));
    await write("linked", stateOf(2, many(30, 2)));
    await open(page, "#/states/linked/-/diff");
    await page.getByLabel("Filter changes").fill("Item29");
    await page.waitForFunction(() => document.querySelectorAll(".change").length === 1);
    await write("linked", stateOf(3, many(1, 3)));
    await receiveLink(page);
    assert.match(await page.innerText(".sides"), /v1 ·.*v2 ·/s);
    assert.equal(await page.locator(".change").count(), 1);
    assert.equal(await page.getByLabel("Filter changes").inputValue(), "Item29");
  },

  async contents(page) {
    for (const [index, tab] of ["resources", "outputs"].entries()) {
      await write("listed", stateOf(2 * index + 1, many(1, 1)));
      await open(page, `#/states/listed/-/${tab}`);
      await write("listed", stateOf(2 * index + 2, many(2, 1)));
      await receiveLink(page);
      assert.equal(await page.getByLabel("Version").inputValue(), String(2 * index + 1));
    }
  },

  async encrypted(page) {
    const sealed = (serial) => ({
      serial,
      lineage: "first",
      encrypted_data: "AAAA",
      encryption_version: "v0",
    });
    await write("sealed", sealed(1));
    await open(page, "#/states/sealed");
    assert.equal(await page.locator(".chart").count(), 0);
    await see(page, "cannot count the resources of an encrypted version");

    await write("sealed", stateOf(2, many(2, 1)));
    await write("sealed", sealed(3));
    await receiveLink(page);
    assert.doesNotMatch(await page.textContent(".chart"), /0 resources/);
    assert.equal(await page.locator(".chart circle").count(), 1);
  },

  async folders(page) {
    await write("tree/a/x", stateOf(1, {}));
    await write("tree/b/y", stateOf(1, {}));
    await open(page, "#/");
    await press(page, "a");
    await follow(page, "tree/b/y");
    await see(page, "History");
    await page.goBack();
    await page.getByRole("link", { name: "tree/b/y" }).waitFor();
    assert.equal(await page.getByRole("link", { name: "tree/a/x" }).count(), 0);

    // Among many states, folders start closed.
    await Promise.all(
      Object.keys(many(100, 1)).map((name) => write(`bulk/${name}`, stateOf(1, {}))),
    );
    await open(page, "#/");
    await press(page, "tree");
    await press(page, "a");
    await follow(page, "tree/a/x");
    await see(page, "History");
    await page.goBack();
    await page.getByRole("link", { name: "tree/a/x" }).waitFor();
  },

  async breadcrumb(page) {
    await write("prod/eu/net", stateOf(1, {}));
    await write("nonprod/eu/net", stateOf(1, {}));
    await open(page, "#/states/prod/eu/net");
    await follow(page.locator("h1"), "eu");
    await page.getByRole("link", { name: "prod/eu/net", exact: true }).waitFor();
    assert.equal(await page.getByRole("link", { name: "nonprod/eu/net" }).count(), 0);
    await follow(page, "Show all");
    await page.getByRole("button", { name: "nonprod" }).waitFor();
  },

  async holder(page) {
    await write("busy", stateOf(1, {}));
    await fetch(`${SERVER}/state/busy`, {
      method: "LOCK",
      headers: { Authorization: `Bearer ${await newToken("alice", "write:busy")}` },
      body: JSON.stringify({ ID: "hers", Who: "alice@laptop" }),
    });
    await open(page, "#/?only=locked&filter=busy");
    assert.equal(await page.innerText("tbody td:last-child"), "alice (alice@laptop)");
  },
};

await inBrowser(async (page) => {
  await signIn(page);
  for (const [name, check] of Object.entries(CHECKS))
    if ([undefined, name].includes(process.argv[2])) await check(page);
});
