// The state prod/db is bound to a stack, and all of prod/ is protected and frozen.
import assert from "node:assert/strict";
import { confirm, follow, inBrowser, open, press, see, signIn } from "./support/browser.js";
import { api } from "./support/server.js";

await inBrowser(async (page) => {
  await signIn(page);
  await see(page.getByRole("row", { name: "prod/db" }), "Frozen");
  await see(page.getByRole("row", { name: "prod/db" }), "Protected");
  assert.equal(await page.getByRole("link", { name: "prod/*" }).count(), 0);
  await follow(page, "prod/db");
  await see(page.locator(".heading"), "github.com/acme/infra//db");
  await see(page, "all of prod/*");
  await press(page, "Unlock prod/*");
  await confirm(page, "Unlock prod/*", "failover done");
  await page.getByRole("button", { name: "Lock", exact: true }).waitFor();
  assert.deepEqual((await api("GET", "/v1/locks")).locks, []);

  await open(page, "#/audit?kind=unfreeze");
  await see(page, "failover done");
  await follow(page, "prod/*");
  await page.getByRole("link", { name: "prod/db" }).waitFor();
});
