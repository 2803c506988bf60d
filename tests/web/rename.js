import assert from "node:assert/strict";
import { assertSound, follow, inBrowser, press, see, signIn } from "./support/browser.js";
import { ADMIN_TOKEN, SERVER, stateOf } from "./support/server.js";

for (const name of ["old/net", "prod/app"]) {
  const reply = await fetch(`${SERVER}/state/${name}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${ADMIN_TOKEN}` },
    body: JSON.stringify(stateOf(1, { a: 1 })),
  });
  assert.equal(reply.status, 200);
}

await inBrowser(async (page) => {
  await signIn(page);
  await follow(page, "old/net");
  await press(page, "Rename");
  await page.getByLabel("New name").fill("prod/app");
  await press(page, "Continue");
  await page.getByText("prod/app is a state already").waitFor();
  await page.getByLabel("New name").fill("prod/network");
  await press(page, "Continue");
  await see(page, "The token ci has write:old/*, which does not cover the new name.");
  await assertSound(page, "the dialog of a rename");
  await page.getByLabel("Reason").fill("one naming scheme");
  await page.getByRole("dialog").getByRole("button", { name: "Rename" }).click();
  await page.getByRole("heading", { name: /prod.*network/, level: 1 }).waitFor();
  await page.getByText("one naming scheme").waitFor();

  await page.goBack();
  await page.getByText("This state was renamed to").waitFor();
  await assertSound(page, "the old name of a state");
  await follow(page, "Go to prod/network");
  await page.getByRole("heading", { name: /prod.*network/, level: 1 }).waitFor();
});
