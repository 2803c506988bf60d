// The arguments are the JWT of a GitLab job, and the address of its issuer.
import assert from "node:assert/strict";
import { assertSound, follow, inBrowser, open, press, see, signIn } from "./support/browser.js";
import { ADMIN_TOKEN, SERVER, stateOf } from "./support/server.js";

const [jwt, issuer] = process.argv.slice(2);
const COMMIT = "3f9c2e1d00000000000000000000000000000000";
const JOB = "https://ci.example.com/job/7";
const MARKUP = "<img src=x onerror=alert(1)>";

async function send(method, context, body, token = ADMIN_TOKEN) {
  const user = Object.entries(context).map(([key, text]) => `${key}=${encodeURIComponent(text)}`);
  const reply = await fetch(`${SERVER}/state/prod/app`, {
    method,
    headers: { Authorization: `Basic ${btoa(`${user.join("&")}:${token}`)}` },
    body: JSON.stringify(body),
  });
  assert.equal(reply.status, 200, await reply.text());
}

const stack = "github.com/acme/infra//app";
await send("POST", { stack, commit: COMMIT, job: JOB }, stateOf(1, { a: 1 }));
await send("POST", { stack, commit: "bad0bad", job: JOB }, stateOf(2, { a: 2 }), jwt);
const destroy = { stack, branch: MARKUP, job: "javascript:alert(1)", command: "destroy" };
await send("POST", destroy, stateOf(3, {}));
await send("LOCK", { ...destroy, commit: "10c4ed0" }, { ID: "1", Operation: "OperationTypeApply" });

await inBrowser(async (page) => {
  const link = (name) => page.getByRole("link", { name, exact: true });
  const assertLink = async (name, href) =>
    assert.equal(await link(name).getAttribute("href"), href);
  await signIn(page);
  await follow(page, "prod/app");
  await assertLink("Commit 3f9c2e1", `https://github.com/acme/infra/commit/${COMMIT}`);
  await assertLink("Job on ci.example.com", JOB);
  await assertLink("Commit 5161ed0", `${issuer}/acme/infra/-/commit/5161ed0`);
  await assertLink("Job 42", `${issuer}/acme/infra/-/jobs/42`);
  await assertLink("Commit 10c4ed0", "https://github.com/acme/infra/commit/10c4ed0");
  await see(page, "acme/infra, started by ann Verified");
  await see(page, `Branch ${MARKUP}`);
  await link("Destroy v3").waitFor();
  assert.equal(await page.locator('a[href^="javascript"], main img').count(), 0);
  assert.doesNotMatch(await page.innerText("main"), /bad0bad/);
  await assertSound(page, "a history with contexts");

  await page.getByLabel("Commit", { exact: true }).fill("3F9C");
  await press(page, "Filter");
  await link("Clear").waitFor();
  await link("Write v1").waitFor();
  assert.equal(await page.getByRole("link", { name: / v\d$/ }).count(), 1);

  await open(page, "#/audit");
  await page.getByLabel("Job", { exact: true }).fill("42");
  await press(page, "Filter");
  await link("Clear").waitFor();
  await assertLink("Job 42", `${issuer}/acme/infra/-/jobs/42`);
  assert.deepEqual(await page.getByRole("link", { name: /^v\d$/ }).allInnerTexts(), ["v2"]);
});
