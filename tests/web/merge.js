import assert from "node:assert/strict";
import {
  assertAccessible,
  confirm,
  inBrowser,
  open,
  press,
  see,
  signIn,
} from "./support/browser.js";
import { api, stateOf, write } from "./support/server.js";

async function inputs() {
  const { resources } = await api("GET", "/state/app");
  return Object.fromEntries(
    resources.map(({ name, instances }) => [name, instances[0].attributes.input]),
  );
}

async function mergeWaitsForADecision(page) {
  const refused = stateOf(2, { db: "theirs", web: "a", cache: "a" });
  refused.resources[0].instances[0].attributes.id = "second-db";
  await write("app", stateOf(1, { db: "a", web: "a" }));
  await write("app", stateOf(2, { db: "ours", queue: "a" }));
  await write("app", refused, 409);
  await open(page, "#/states/app/-/refusals");
  await press(page, "Merge");

  const dialog = page.getByRole("dialog");
  await see(dialog, "1 conflict to decide");
  await see(dialog, "terraform_data.cache");
  await assertAccessible(page, "the dialog of a merge");
  await confirm(page, "Merge", "undecided");
  assert.equal(await dialog.locator("input[type=radio]:invalid").count(), 2);

  await dialog.getByLabel("Ours: the current version").check();
  await see(dialog, "with the id second-db will be untracked");
  await dialog.getByLabel("Theirs: the refused write (id second-db)").check();
  await see(dialog, "with the id id-db will be untracked");
  await confirm(page, "Merge", "both applies count");
  await see(page, "Merged refusal 1 v3");
  assert.deepEqual(await inputs(), { db: "theirs", queue: "a", cache: "a" });
}

async function revertKeepsLaterWork(page) {
  await press(page, "Revert v2");
  await page.getByRole("dialog").getByLabel("Ours: the current version").check();
  await confirm(page, "Revert", "web was needed");
  await see(page, "Reverted v2 v4");
  assert.deepEqual(await inputs(), { db: "theirs", web: "a", cache: "a" });
}

async function anotherLineageNeedsConfirming(page) {
  await write("app", stateOf(1, { stray: "a" }, { lineage: "other" }), 412);
  await open(page, "#/states/app/-/refusals");
  await page.reload();
  await see(page, "If it is this stack's");
  await page.getByRole("button", { name: "Merge", exact: true }).first().click();

  const dialog = page.getByRole("dialog");
  await see(dialog, "terraform_data.stray");
  assert.equal(await dialog.locator("input[type=checkbox]:invalid").count(), 1);
  await dialog.getByLabel("I have checked").check();
  await confirm(page, "Merge", "it is ours");
  await see(page, "Merged refusal 2 v5");
}

await inBrowser(async (page) => {
  await signIn(page);
  await mergeWaitsForADecision(page);
  await revertKeepsLaterWork(page);
  await anotherLineageNeedsConfirming(page);
});
