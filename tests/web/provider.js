import assert from "node:assert/strict";
import { follow, inBrowser, open, press, see } from "./support/browser.js";
import { SERVER, stateOf, write } from "./support/server.js";

const link = `${SERVER}/#/states/dev/app/-/resources?version=1`;
await write("dev/app", stateOf(1, { db: "a" }));
await write("dev/app", stateOf(2, {}));

await inBrowser(async (page) => {
  await page.goto(link);
  await follow(page, "Continue with corp");
  await see(page, "terraform_data.db");
  assert.equal(page.url(), link);
  await page.getByRole("button", { name: "Roll back to v1" }).waitFor();
  await open(page, "#/states/prod/app");
  await see(page, "You do not have access to this");

  await press(page, "Sign out");
  await see(page, "Continue with corp");
  await page.goto(`${SERVER}/v1/sign-in/corp/callback?code=old&state=old`);
  await see(page, "It took too long");
});
