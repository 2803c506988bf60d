// A person cancels, signs in after all, and is then shown by name. Saves their session and a login.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { assertSound, follow, inBrowser, open, press, see } from "./support/browser.js";
import { SERVER, stateOf } from "./support/server.js";

const ADA = "oidc:corp:f47ac10b-58cc-4372-a567-0e02b2c3d479 <ada@example.com>";
const link = `${SERVER}/#/tokens?a=1&b=%2F`;

await inBrowser(async (page) => {
  await page.goto(link);
  await follow(page, "Continue with corp");
  await follow(page, "Cancel");
  await see(page, "access_denied: Ada <b>said</b> no");
  await assertSound(page, "a failed sign-in");
  await follow(page, "Continue with corp");
  await follow(page, "Allow");
  await see(page, "ada@example.com");
  assert.equal(page.url(), link);

  const cookies = await page.context().cookies();
  const session = cookies.find(({ name }) => name.endsWith("tfledger_session"));
  assert.ok(session.expires > Date.now() / 1000 + 11 * 3600);
  writeFileSync("session", `${session.name}=${session.value}`);

  await press(page, "New login");
  await press(page, "Create");
  const secret = await page.getByRole("dialog").locator("pre").innerText();
  writeFileSync("login", secret);
  await press(page, "Done");
  const written = await fetch(`${SERVER}/state/dev/app`, {
    method: "POST",
    headers: { Authorization: `Bearer ${secret}` },
    body: JSON.stringify(stateOf(1, { db: "a" })),
  });
  assert.equal(written.status, 200);
  for (const view of ["#/", "#/states/dev/app", "#/audit?actor=ada@example.com", "#/tokens"]) {
    await open(page, view);
    await see(page.locator("main"), ADA);
    await assertSound(page, view);
  }
});
