import assert from "node:assert/strict";
import { inBrowser, open, see, signIn } from "./support/browser.js";
import { api, lock, newToken, stateOf, write } from "./support/server.js";

const TABS = [
  "",
  "/-/resources",
  "/-/resources?version=1",
  "/-/outputs",
  "/-/diff",
  "/-/refusals",
  "/-/diff?to=refusal:1",
  "/-/blame?address=terraform_data.db",
];
const LINKS = [
  "#/",
  "#/search?q=terraform_data",
  "#/audit",
  "#/states/prod/idle",
  ...TABS.map((tab) => `#/states/prod/app${tab}`),
];
const HARMLESS =
  /^(Skip|Switch|Sign out|All|Locked|Refused|Deleted|prod|Search|Filter|Export|Show$|Compare)/;

/** The first word of each other button, and all the text, in every view. */
async function survey(page) {
  const offered = new Set();
  let text = "";
  for (const link of LINKS) {
    await open(page, link);
    assert.equal(await page.getByRole("alert").count(), 0, link);
    text += await page.content();
    const labels = await page
      .locator("button")
      .evaluateAll((all) => all.map((each) => each.ariaLabel ?? each.textContent));
    labels
      .filter((label) => !HARMLESS.test(label))
      .forEach((label) => offered.add(label.split(" ")[0]));
  }
  return { offered: [...offered].sort().join(" "), text };
}

const outputs = { url: { value: "VALUE-url", type: "string" } };
await write("prod/app", stateOf(1, { db: "VALUE-1", web: "VALUE-2" }, { outputs }));
await write("prod/app", stateOf(2, { web: "VALUE-3" }, { outputs }));
await write("prod/app", stateOf(1, { web: "VALUE-4" }), 409);
await write("prod/idle", { ...stateOf(1, {}), name: "prod/forged" });
await write("production/other", stateOf(1, {}));
await lock("prod/app");

await inBrowser(async (page) => {
  await signIn(page, await newToken("auditor", "audit:prod/*"), "#/states/prod/app/-/diff");
  await see(page, "terraform_data.db");
  assert.equal(await page.evaluate(() => document.cookie + JSON.stringify(localStorage)), "{}");
  const { offered, text } = await survey(page);
  assert.equal(offered, "");
  assert.equal(text.match(/VALUE-|id-web|production|New token/)?.[0], undefined);
  await open(page, "#/states/production/other");
  await see(page, "You do not have access to this");

  await signIn(page, await newToken("writer", "write:prod/*", "admin:prod"));
  assert.equal((await survey(page)).offered, "Delete Download Force Hide Purge Reveal Show");

  await signIn(page, await newToken("owner", "admin:prod/*"));
  assert.equal(
    (await survey(page)).offered,
    "Adopt Delete Dismiss Download Force Hide Lock Merge Move Pin Purge Rename Restore Reveal Revert Roll Show",
  );

  for (const name of ["prod/idle/-/versions/1/body", "x/../prod/app", "prod/./app"]) {
    await open(page, `#/states/${encodeURIComponent(name)}`);
    assert.equal(await page.innerText("h1"), "Nothing is here");
  }

  await api("DELETE", "/v1/tokens/owner");
  await open(page, "#/audit");
  await page.getByLabel("Token", { exact: true }).fill("mistyped");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").waitFor();
});
