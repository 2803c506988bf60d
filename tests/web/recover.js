// A client has applied six resources to prod/app, and then destroyed them.
import assert from "node:assert/strict";
import { confirm, follow, inBrowser, press, see, signIn } from "./support/browser.js";
import { api } from "./support/server.js";

await inBrowser(async (page) => {
  await signIn(page);
  await follow(page, "prod/app");
  await page
    .locator(".chart")
    .getByRole("link", { name: "All 6 resources removed" })
    .press("Enter");

  await page.getByRole("img", { name: "0 added, 0 changed, 6 removed" }).waitFor();
  await see(page, "terraform_data.item[5]");
  assert.doesNotMatch(await page.innerText("main"), /item-5/);
  await press(page, "Show values");
  await see(page, "item-5");

  await press(page, /^Roll back to/);
  await page
    .getByRole("dialog")
    .getByRole("img", { name: "6 added, 0 changed, 0 removed" })
    .waitFor();
  await confirm(page, "Roll back", "destroyed by accident");
  await page.getByRole("link", { name: /^Rollback to/ }).waitFor();

  const { kind, reason, resources } = await api("GET", "/v1/states/prod/app");
  assert.deepEqual([kind, reason, resources], ["rollback", "destroyed by accident", 6]);
});
