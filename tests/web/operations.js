// A client has destroyed the 7 resources of prod/doomed, and replaced 13 of the 41 of prod/healthy.
// Each time, it saved the state on the way.
import assert from "node:assert/strict";
import {
  assertSound,
  confirm,
  follow,
  inBrowser,
  open,
  press,
  see,
  signIn,
} from "./support/browser.js";
import { api } from "./support/server.js";

const tally = (page, name) => page.getByRole("img", { name }).first().waitFor();

await inBrowser(async (page) => {
  await signIn(page, undefined, "#/states/prod/healthy");
  await tally(page, "0 added, 13 changed, 0 removed");
  assert.equal(await page.locator(".operation").count(), 2);
  assert.equal(await page.locator(".badge.bad, .notice.bad, .chart .alarm").count(), 0);

  await follow(page, "Diff");
  await see(page, "terraform_data.replaced[11]");
  assert.equal(await page.locator("main .primary").count(), 0);
  await press(page, "Roll back to v1");
  await see(page, "13 objects will no longer be tracked");
  await see(page, "terraform_data.pause (the address gets another object)");
  await assertSound(page, "the warning");

  // A link into the middle of an operation shows the whole of it.
  await open(page, "#/states/prod/doomed?version=2");
  await tally(page, "0 added, 0 changed, 7 removed");
  await page.locator(".chart").getByRole("link", { name: "All 7 resources removed" }).waitFor();
  await follow(page, /^Diff$/);
  await see(page, "terraform_data.kept[0]");
  await tally(page, "0 added, 0 changed, 7 removed");
  assert.equal(await page.innerText("main .primary"), "Roll back to v1");

  await api("POST", "/v1/states/prod/doomed/-/hold", { reason: "repair" });
  await api("POST", "/v1/states/prod/doomed/-/rollback", { version: 2 });
  await open(page, "#/states/prod/doomed");
  await press(page, "Roll back to v1");
  await confirm(page, "Roll back", "all of it");
  await page.getByRole("link", { name: /^Rollback to v1/ }).waitFor();
  await page.getByRole("link", { name: /^Rollback to v2/ }).waitFor();
});
