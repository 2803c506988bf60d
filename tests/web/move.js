import assert from "node:assert/strict";
import { assertSound, follow, inBrowser, press, see, signIn } from "./support/browser.js";
import { ADMIN_TOKEN, SERVER, stateOf } from "./support/server.js";

const reply = await fetch(`${SERVER}/state/prod/app`, {
  method: "POST",
  headers: { Authorization: `Bearer ${ADMIN_TOKEN}` },
  body: JSON.stringify(stateOf(1, { db: 1, web: 1 })),
});
assert.equal(reply.status, 200);

await inBrowser(async (page) => {
  const dialog = page.getByRole("dialog");
  const confirm = async (/** @type {string} */ reason, /** @type {RegExp} */ name) => {
    await page.getByLabel("Reason").fill(reason);
    await dialog.getByRole("button", { name: "Move", exact: true }).click();
    await page.getByRole("heading", { name, level: 1 }).waitFor();
    await page.getByText(reason).waitFor();
  };

  await signIn(page);
  await follow(page, "prod/app");
  await follow(page, "Resources");
  await press(page, "Move terraform_data.db");
  await page.getByLabel("To the state").fill("prod/db");
  await page.getByLabel("New address").fill("other_type.main");
  await press(page, "Continue");
  await page.getByText("cannot become other_type.main").waitFor();
  await page.getByLabel("New address").fill("terraform_data.main");
  await press(page, "Continue");
  await see(page, "Into prod/db, which will be a new state");
  await dialog.getByText("terraform_data.db").waitFor();
  await dialog.getByText("terraform_data.main").waitFor();
  assert.equal(await page.getByText("no longer be tracked").count(), 0);
  await assertSound(page, "the dialog of a move");
  await confirm("its own stack", /prod.*db/);

  await follow(page, "Resources");
  await follow(page, "terraform_data.main");
  await follow(page, "Its history in prod/app");
  await see(page, "Removed in v3");
  await see(page, "Added in v1");

  await follow(page, "Timeline");
  assert.equal(await page.getByText("1 of 2 resources removed").count(), 0);
  await press(page, "Roll back to v1");
  await dialog.getByText("leaves it in both states").waitFor();
  await press(page, "Cancel");
  await press(page, "Move back v3");
  await see(page, "Out of prod/db");
  await confirm("too early", /prod.*app/);
  await page.getByText("Moved terraform_data.db from prod/db").waitFor();
});
