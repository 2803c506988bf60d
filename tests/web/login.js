// Runs `CLIENT login`, and does the person's part. Takes the client and a scenario's name.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { assertAccessible, confirm, follow, inBrowser, press, see } from "./support/browser.js";
import { api, newToken, SERVER } from "./support/server.js";

const [program, scenario] = process.argv.slice(2);
const client = spawn(program, ["login", new URL(SERVER).host], { timeout: 120_000 });
const ended = once(client, "close");
let printed = "";
for (const stream of [client.stdout, client.stderr]) stream.on("data", (text) => (printed += text));

async function untilPrinted(pattern) {
  const gone = ended.then(() => "gone");
  while (!pattern.test(printed)) {
    assert.notEqual(await Promise.race([once(client.stdout, "data"), gone]), "gone", printed);
  }
  return pattern.exec(printed)[0];
}

async function enterToken(page, name) {
  await page.getByLabel("Token", { exact: true }).fill(await newToken(name, "write:acme/*"));
  await page.keyboard.press("Enter");
}

async function approve(page, actor) {
  const terms = await page.locator("dl").innerText();
  assert.match(terms, new RegExp(`${actor}\\s+Grants\\s+write:acme/\\*\\s+Expires\\s+in 7 days`));
  // The client may stop listening as soon as it has the code, before it has answered.
  const sent = page.waitForRequest(/^http:\/\/localhost:\d+\/login\?code=/);
  await press(page, "Approve");
  await sent;
}

const scenarios = {
  async token(page, link) {
    await page.goto(link.href);
    await enterToken(page, "somebody-else");
    await press(page, "Sign in as somebody else");
    await enterToken(page, "ann");
    await press(page, "Decline");
    await see(page, "No token was made");
    assert.deepEqual((await api("GET", "/v1/audit?kind=login_approve")).entries, []);

    await page.reload();
    await see(page, "Acts as");
    await assertAccessible(page, "the consent");
    await page.getByLabel("Description").fill("Work laptop");
    await approve(page, "ann");
    const { entries } = await api("GET", "/v1/audit?kind=login_approve");
    assert.equal(entries[0].description, "Work laptop");
  },

  async provider(page, link) {
    await page.goto(link.href);
    // The first try is canceled, which must not lose the client that waits.
    const start = await page.getByRole("link", { name: "Continue with corp" }).getAttribute("href");
    const sent = await page.request.get(start, { maxRedirects: 0 });
    const state = new URL(sent.headers().location).searchParams.get("state");
    await page.goto(`${SERVER}/v1/sign-in/corp/callback?error=access_denied&state=${state}`);
    await see(page, "you cancelled");
    await follow(page, "Continue with corp");
    await approve(page, "oidc:corp:ada");
  },

  async paste(page, link) {
    // The clients drop the port.
    await page.goto(SERVER + link.pathname + link.search);
    await enterToken(page, `for-${program}`);
    await press(page, "Make a token to paste");
    await press(page, "Create");
    await press(page, "Done");
    await see(page, "in 3 days");
    await page.getByRole("button", { name: /^Revoke login-/ }).click();
    await confirm(page, "Revoke", "closed too soon");
    await see(page, "No logins yet");

    await press(page, "Make a token to paste");
    await page.getByLabel("Description").fill("laptop");
    await press(page, "Create");
    client.stdin.write(`${await page.getByRole("dialog").locator("pre").innerText()}\n`);
    await untilPrinted(new RegExp(`Retrieved token for user .*for-${program}`));
  },
};

try {
  client.stdin.write("yes\n");
  const link = new URL(await untilPrinted(/https:\/\/\S+\?\S+(?=\s)/));
  await inBrowser(async (page, origins) => {
    origins.push(new URL(link.searchParams.get("redirect_uri") ?? SERVER).origin);
    await scenarios[scenario](page, link);
    assert.deepEqual(await ended, [0, null], printed);
  });
} finally {
  client.kill();
}
