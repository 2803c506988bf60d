// The page acts only on what it shows, and a typing mistake gets no confident answer.
import assert from "node:assert/strict";
import { confirm, follow, inBrowser, open, press, see, signIn } from "./support/browser.js";
import { claimJob, configure, startRun } from "./support/runs.js";
import { ADMIN_TOKEN, api, newToken, stateOf, write } from "./support/server.js";

const RUN = "/v1/states/acme/app/-/runs/1";
const CHANGED = "has changed since you looked";
const AUTHORIZE = `#/authorize?${new URLSearchParams({
  client_id: "terraform-cli",
  response_type: "code",
  state: "s",
  code_challenge: "A".repeat(43),
  code_challenge_method: "S256",
  redirect_uri: "http://localhost:23900/login",
})}`;

async function approveAfterAnotherSignIn(page) {
  await signIn(page, await newToken("ann", "write:dev/*"), AUTHORIZE);
  await see(page.locator("main"), "write:dev/*");
  // As another tab does, which shares the cookie.
  await page.evaluate(
    (token) =>
      fetch("v1/session", {
        method: "POST",
        headers: { "Tfledger-Page": "1" },
        body: JSON.stringify({ token }),
      }),
    ADMIN_TOKEN,
  );
  await press(page, "Approve");
  await see(page, `The sign-in ${CHANGED}`);
  assert.deepEqual((await api("GET", "/v1/audit?kind=login_approve")).entries, []);
  await press(page, "Reload");
  await see(page.locator("main"), "admin:*");
}

async function revokeAfterTheNameWasReused(page) {
  await newToken("ci", "read:*");
  await open(page, "#/tokens");
  await press(page, "Revoke ci");
  await api("DELETE", "/v1/tokens/ci");
  await newToken("ci", "write:*");
  await confirm(page, "Revoke", "leaked");
  await see(page, CHANGED);
  const { tokens } = await api("GET", "/v1/tokens");
  assert.deepEqual(tokens.find(({ name }) => name === "ci").grants, ["write:*"]);
}

async function saveOverAnotherAdminsVariable(page) {
  const variable = { key: "password", category: "terraform", hcl: false, sensitive: true };
  await configure("acme/app", { mode: "remote" });
  await open(page, "#/states/acme/app/-/settings");
  await press(page, "New variable");
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Name").fill("password");
  await dialog.getByLabel("Value").fill("plain");
  await configure("acme/app", { variables: [{ ...variable, value: "hunter2" }] });
  await press(dialog, "Save");
  await see(dialog, CHANGED);
  assert.deepEqual((await api("GET", "/v1/states/acme/app/-/workspace")).variables, [variable]);
}

async function cancelAfterTheApplyBegan(page) {
  const agent = await newToken("agent", "agent:*");
  await startRun("acme/app", { "auto-apply": true });
  const plan = await claimJob(agent);
  await open(page, "#/states/acme/app/-/runs/1");
  await press(page, "Cancel run");
  await see(page.getByRole("dialog"), "nothing is applied");
  await plan.finish("finished", { add: 1, change: 0, destroy: 0, import: 0 });
  await claimJob(agent);
  await confirm(page, "Cancel run", "wrong branch");
  await see(page, CHANGED);
  const { status, canceling } = await api("GET", RUN);
  assert.deepEqual([status, canceling], ["applying", false]);
}

async function lockAfterAnotherWrite(page) {
  await write("prod/network", stateOf(1, { gateway: "a" }));
  await open(page, "#/states/prod/network");
  await press(page, "Lock");
  await write("prod/network", stateOf(2, { gateway: "b" }));
  await confirm(page, "Lock", "moving");
  await see(page, CHANGED);
  assert.equal((await api("GET", "/v1/states/prod/network")).holder, undefined);
}

async function typingMistakes(page) {
  await open(page, "#/states/prod/netwrok");
  await follow(page.locator(".notice"), "prod/network");
  await see(page, "v2");
  await open(page, "#/states/prod/network/-/diff?address=terraform_data.gatewya");
  await see(page.getByRole("alert"), "Did you mean terraform_data.gateway?");
  await open(page, "#/audit?prefix=prdo/");
  await see(page, "Did you mean prod/?");

  await open(page, "#/tokens");
  await press(page, "New token");
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Name").fill("deploy");
  await dialog.getByRole("textbox", { name: "States" }).fill("dev/app, prod/app");
  await press(dialog, "Create");
  await see(dialog, "one pattern with a comma");
  await dialog.getByRole("textbox", { name: "States" }).fill("prod/netwrok");
  await press(dialog, "Create");
  await see(page, "Did you mean prod/network?");
}

await inBrowser(async (page) => {
  await approveAfterAnotherSignIn(page);
  await revokeAfterTheNameWasReused(page);
  await saveOverAnotherAdminsVariable(page);
  await cancelAfterTheApplyBegan(page);
  await lockAfterAnotherWrite(page);
  await typingMistakes(page);
});
