import assert from "node:assert/strict";
import { assertSound, inBrowser, press, see, signIn } from "./support/browser.js";
import { ADMIN_TOKEN, SERVER, stateOf } from "./support/server.js";

/**
 * @param {string} name
 * @param {number} serial
 * @param {Record<string, number>} resources
 */
async function write(name, serial, resources) {
  const reply = await fetch(`${SERVER}/state/${name}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${ADMIN_TOKEN}` },
    body: JSON.stringify(stateOf(serial, resources)),
  });
  assert.equal(reply.status, 200);
  return (await reply.json()).time;
}

let at = "";
for (const name of ["prod/a", "prod/b", "prod/same"]) at = await write(name, 1, { good: 1 });

await inBrowser(async (page) => {
  await signIn(page);
  for (const name of ["prod/a", "prod/b", "prod/new"]) await write(name, 2, { bad: 1 });
  /** @param {string} reason */
  const confirm = async (reason) => {
    await page.getByLabel("Reason").fill(reason);
    await page.getByRole("button", { name: "Roll back", exact: true }).click();
  };

  await press(page, "Roll back many");
  await page.getByLabel("Pattern").fill("prd/*");
  await page.getByLabel("Time").fill(at);
  await press(page, "Preview");
  await page.getByText("Did you mean prod/?").waitFor();
  await page.getByLabel("Pattern").fill("prod/*");
  await press(page, "Preview");
  await see(page, "States: 2 to roll back, 1 unchanged, 1 left alone.");
  await page.getByText("prod/new: it was made after that time").waitFor();
  assert.equal(await page.getByText("1 object will no longer be tracked").count(), 2);
  await assertSound(page, "the preview of a rollback of many states");

  await write("prod/b", 3, { worse: 1 });
  await confirm("bad pipeline");
  await page.getByText("prod/b: it was at version 2 in the preview").waitFor();
  await page.getByText("stays frozen until it is finished").waitFor();
  await assertSound(page, "an unfinished rollback");

  await press(page, "Preview the rest");
  await see(page, "States: 1 to roll back, 2 unchanged, 1 left alone.");
  await confirm("bad pipeline");
  await see(page, "The rollback is finished");
  assert.equal(await page.getByText("stays frozen until it is finished").count(), 0);
});
