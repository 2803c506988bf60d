import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { confirm, follow, inBrowser, open, press, see, signIn } from "./support/browser.js";
import { SERVER, api, lock, stateOf, write } from "./support/server.js";

const head = () => api("GET", "/v1/states/app");

async function downloaded(page, label) {
  const [file] = await Promise.all([page.waitForEvent("download"), press(page, label)]);
  return readFile(await file.path(), "utf8");
}

async function rollbackMeetsMovedHead(page) {
  await write("app", stateOf(1, { db: "a", web: "a" }, { password: "hunter2" }));
  await write("app", stateOf(2, { web: "b" }));
  await open(page, "#/states/app");
  await press(page, "Roll back to v1");
  await see(page.getByRole("dialog"), "terraform_data.db");
  await press(page.getByRole("dialog"), "Roll back");
  assert.equal(await page.locator("dialog input:invalid").count(), 1);

  await write("app", stateOf(3, { web: "c" }));
  await confirm(page, "Roll back", "too late");
  await see(page, "The state has changed since you looked");
  assert.equal((await head()).version, 3);
  await press(page, "Reload");
  await see(page, "serial 3");
}

async function revealIsRecorded(page) {
  await open(page, "#/states/app/-/diff?from=1&to=2");
  await press(page, "Show values");
  await see(page, '"b"');
  assert.doesNotMatch(await page.innerText("main"), /hunter2/);
  await press(page, "Reveal all");
  await confirm(page, "Reveal", "which password");
  await see(page, "hunter2");
  const { events } = await api("GET", "/v1/states/app/-/events");
  assert.deepEqual([events[0].kind, events[0].reason], ["reveal", "which password"]);
}

async function restoreLeavesTheRest(page) {
  await follow(page, "terraform_data.db");
  await see(page, "Removed in v2");
  await press(page, "Restore from v1: terraform_data.db");
  await confirm(page, "Restore", "needed after all");
  await see(page, "Restored terraform_data.db from v1");
  const { resources } = JSON.parse(await downloaded(page, "Download v4"));
  const inputs = resources.map(({ name, instances }) => [name, instances[0].attributes.input]);
  assert.deepEqual(Object.fromEntries(inputs), { db: "a", web: "c" });
}

async function adoptWarnsOfLosses(page) {
  await write("app", stateOf(1, { other: "x" }, { lineage: "second" }), 412);
  await open(page, "#/?only=waiting");
  await follow(page, "app");
  await follow(page, "Refusals");
  await follow(page, "Compare");
  await see(page, "terraform_data.other");
  await press(page, "Adopt");
  await see(page, "2 objects will no longer be tracked");
  await confirm(page, "Adopt", "moved on purpose");
  await page
    .locator(".chart")
    .getByRole("link", { name: "Overwritten by another lineage" })
    .waitFor();
  assert.equal((await head()).lineage, "second");
}

async function wrongFileIsDismissed(page) {
  await write("app", stateOf(1, { stray: "x" }, { lineage: "third" }), 412);
  await open(page, "#/states/app");
  await follow(page, "Refusals");
  await see(page, "Adopted");
  await see(page, "A lineage is a stack's identity");
  assert.deepEqual(await page.locator(".operation .primary").allTextContents(), ["Dismiss"]);
  await press(page, "Dismiss");
  await see(page, "Only the refusal tracks 1 object");
  await confirm(page, "Dismiss", "wrong folder");
  await see(page, "wrong folder");
  assert.equal((await head()).waiting_refusals, 0);
}

async function lockAndUnlock(page) {
  await press(page, "Lock");
  await confirm(page, "Lock", "upgrade");
  await press(page, "Unlock");
  assert.equal((await head()).holder.info, "upgrade");
  await confirm(page, "Unlock", "upgraded");
  await page.getByRole("button", { name: "Lock", exact: true }).waitFor();

  await lock("app");
  await open(page, "#/states/app");
  await press(page, "Force unlock");
  await confirm(page, "Force unlock", "runner died");
  await page.getByRole("button", { name: "Force unlock" }).first().waitFor({ state: "detached" });
  assert.equal((await head()).holder, undefined);
}

async function auditExportsWhatIsFiltered(page) {
  await open(page, "#/audit");
  await page.getByLabel("Kind").selectOption("Locks");
  await press(page, "Filter");
  await page.getByRole("link", { name: "Clear" }).waitFor();
  await see(page, "runner died");
  const csv = await downloaded(page, "Export CSV");
  assert.match(csv, /runner died/);
  assert.doesNotMatch(csv + (await page.innerText("main")), /moved on purpose/);
  assert.match(csv, /^\ufefftime,/);
  await see(page.getByRole("row").filter({ hasText: "runner died" }), "held by admin");

  await page.getByLabel("Kind").selectOption("Writes");
  assert.doesNotMatch(await downloaded(page, "Export CSV"), /runner died/);
  await page.getByText("runner died").waitFor({ state: "detached" });
}

// The browser is in Tokyo, nine hours from UTC.
async function auditOfOneStateIsInUtc(page) {
  await write("app2", stateOf(1, { db: "a" }));
  await open(page, "#/states/app");
  await page.locator("main").getByRole("link", { name: "Audit" }).click();
  await see(page, "Time (UTC)");
  await see(page, "runner died");
  assert.doesNotMatch(await page.innerText("main"), /app2/);
  const time = page.locator("td > time").first();
  assert.equal(await time.innerText(), (await time.getAttribute("datetime")).slice(11, 19));
}

async function tokenWorksUntilRevoked(page) {
  await follow(page, "Tokens");
  await press(page, "New token");
  await page.getByLabel("Name").fill("ci");
  await page.getByRole("textbox", { name: "States" }).fill("app");
  await press(page, "Create");
  const headers = { Authorization: `Bearer ${await page.innerText("dialog pre")}` };
  const status = async () => (await fetch(`${SERVER}/state/app`, { headers })).status;
  assert.equal(await status(), 200);
  await press(page, "Done");
  await press(page, "Rotate ci");
  await confirm(page, "Rotate", "yearly");
  const rotated = { Authorization: `Bearer ${await page.innerText("dialog pre")}` };
  assert.notDeepEqual(rotated, headers);
  assert.equal(await status(), 200);
  const made = await fetch(`${SERVER}/v1/logins`, { method: "POST", headers: rotated });
  assert.equal(made.status, 200);
  await press(page, "Done");
  await press(page, "End all of ci");
  await confirm(page, "End them", "lost laptop");
  await see(page, "No logins yet");
  await press(page, "Revoke ci");
  await confirm(page, "Revoke", "left the team");
  await see(page, "No tokens yet");
  assert.equal(await status(), 401);
}

async function unreadableHeadIsRolledBack(page) {
  await write("sealed", stateOf(1, { db: "a" }));
  await write("sealed", {
    serial: 2,
    lineage: "first",
    encrypted_data: "AAAA",
    encryption_version: "v0",
  });
  await open(page, "#/states/sealed");
  await press(page, "Roll back to v1");
  await see(page, "There is no diff to show");
  await confirm(page, "Roll back", "key lost");
  await see(page, "Rollback to v1");

  await api("DELETE", "/state/sealed");
  await open(page, "#/states/sealed");
  await press(page, "Roll back to v3");
  await confirm(page, "Roll back", "still in use");
  await see(page, "Rollback to v3");
}

async function firstLockIsForced(page) {
  await lock("unwritten");
  await open(page, "#/?only=locked");
  await follow(page, "unwritten");
  await see(page, "ci@runner");
  await press(page, "Force unlock");
  await confirm(page, "Force unlock", "never finished");
  await see(page, "Unlocked.");
  assert.deepEqual((await api("GET", "/v1/locks")).locks, []);
}

async function firstWriteIsAdopted(page) {
  await api("POST", "/state/fresh?ID=gone", stateOf(1, { db: "a" }), 410);
  await open(page, "#/states/fresh");
  await see(page, "This state has no version");
  await follow(page, "Refusals");
  await press(page, "Adopt");
  await confirm(page, "Adopt", "its only record");
  await see(page, "Adopted refusal 1 v1");
}

async function outageOffersAnotherTry(page) {
  await page.route("**/v1/states?*", (route) => route.abort(), { times: 1 });
  await open(page, "#/");
  await see(page, "No answer from the server");
  await press(page, "Try again");
  await page.getByRole("link", { name: "app", exact: true }).waitFor();
}

await inBrowser(async (page) => {
  await signIn(page);
  await see(page, "Connect your first state");
  await rollbackMeetsMovedHead(page);
  await revealIsRecorded(page);
  await restoreLeavesTheRest(page);
  await adoptWarnsOfLosses(page);
  await wrongFileIsDismissed(page);
  await lockAndUnlock(page);
  await auditExportsWhatIsFiltered(page);
  await auditOfOneStateIsInUtc(page);
  await tokenWorksUntilRevoked(page);
  await unreadableHeadIsRolledBack(page);
  await firstLockIsForced(page);
  await firstWriteIsAdopted(page);
  await outageOffersAnotherTry(page);
});
