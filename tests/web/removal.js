// Delete, pin, purge, the purge of a secret, and the search for what is gone.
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
import { api, newToken, stateOf, write } from "./support/server.js";

const SECRET = 'BEGIN KEY\n<le"aked>\nEND KEY';
const body = (version, status) =>
  api("GET", `/v1/states/prod/app/-/versions/${version}/body`, undefined, status);
const buttons = (page, name) => page.getByRole("button", { name }).count();

await write("prod/app", stateOf(1, { web: "a", db: "a" }));
await write("prod/app", stateOf(2, { web: "b", db: "a" }));
await write("prod/app", stateOf(3, { web: JSON.stringify({ key: SECRET }), db: "a" }));
await write("prod/app", stateOf(4, { web: "c" }));
await write("prod/app", stateOf(1, { web: "d" }, { lineage: "other" }), 412);
await write("prod/still", stateOf(1, { web: SECRET }));
await write("prod/empty", stateOf(1, {}));

await inBrowser(async (page) => {
  const dialog = page.getByRole("dialog");

  await signIn(page, await newToken("writer", "write:prod/*"), "#/search?q=id-db");
  assert.equal(await buttons(page, "Purge a secret"), 0);
  await follow(page, "Search removed resources");
  await see(page, "Removed by");
  assert.match(await page.innerText("tbody"), /terraform_data\.db[^]*v4[^]*admin/);
  await assertSound(page, "removed resources");
  await follow(page, "terraform_data.db");
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  assert.match(page.url(), /prod\/app\/-\/blame\?address=terraform_data\.db/);
  await open(page, "#/states/prod/app");
  assert.equal(await buttons(page, /^(Pin|Purge)/), 0);
  await press(page, "Delete");
  await see(dialog, "Only an admin can delete it");
  assert.ok(await dialog.getByRole("button", { name: "Delete" }).isDisabled());
  await press(dialog, "Cancel");
  await open(page, "#/states/prod/empty");
  await press(page, "Delete");
  await see(dialog, "v1 has no resources");
  await confirm(page, "Delete", "retired");
  await see(page, /^Deleted$/);
  await api("GET", "/state/prod/empty", undefined, 404);
});

await inBrowser(async (page) => {
  const dialog = page.getByRole("dialog");
  const addresses = [];
  page.on("request", (request) => addresses.push(decodeURIComponent(request.url())));

  await signIn(page, await newToken("owner", "admin:prod/*"), "#/states/prod/app");
  await press(page, "Pin v1");
  await confirm(page, "Pin", "the first");
  await see(page, /^Pinned$/);
  assert.equal(await buttons(page, /^Purge v[14]/), 0);
  await press(page, "Unpin v1");
  await confirm(page, "Unpin", "no longer");
  await press(page, "Purge v1");
  await see(dialog, "2 resources");
  await body(1, 200);
  await confirm(page, "Purge", "old");
  await see(page, "Content removed");
  await body(1, 410);

  await follow(page, /^Refusals/);
  await press(page, "Purge refusal 1");
  await confirm(page, "Purge", "wrong file");
  await see(page, "Purged refusal 1.");
  await api("GET", "/v1/states/prod/app/-/refusals/1/body", undefined, 410);

  await open(page, "#/search");
  await press(page, "Purge a secret");
  await dialog.getByLabel("Secret").fill("abc");
  await press(dialog, "Find");
  await see(dialog, "under 6 characters");
  await dialog.getByLabel("Secret").fill(`${SECRET}\n`);
  await press(dialog, "Find");
  await see(dialog, "prod/app: version 3");
  await see(dialog, "prod/still: version 1 (it is the current version");
  await assertSound(page, "what holds a secret");
  await body(3, 200);
  await confirm(page, "Purge", "leaked");
  await see(dialog, "Purged 1 of the 2");
  await body(3, 410);
  await body(2, 200);
  assert.doesNotMatch(addresses.join() + (await page.content()), /aked>|aked&/);

  await press(dialog, "Close");
  await open(page, "#/states/prod/still");
  await press(page, "Delete");
  await confirm(page, "Delete", "without the box");
  await api("GET", "/state/prod/still");
  await dialog.getByLabel("Delete it anyway").check();
  await confirm(page, "Delete", "retired");
  await see(page, /^Deleted$/);
  await api("GET", "/state/prod/still", undefined, 404);
});
