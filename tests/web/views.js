import assert from "node:assert/strict";
import { assertSound, inBrowser, open, press, see, settled, signIn } from "./support/browser.js";
import { api, lock, newToken, stateOf, write } from "./support/server.js";

const MARKUP = `<b id='made' title="x">a?b#c&amp;%41`;
const TEXT = "<b id='made'";
const encoded = encodeURIComponent(MARKUP);
const NAME = `${encoded}/${encoded}`;
const STATE = `#/states/${NAME}`;

/** Each view: its link, how often it must show the markup as text, and a button to press first. */
const VIEWS = [
  ["#/", 2],
  [`#/search?q=${encoded}`, 4],
  ["#/audit", 10],
  ["#/tokens?source=terraform-login", 2],
  [`#/authorize?redirect_uri=${encoded}`, 0],
  [STATE, 7],
  [`${STATE}/-/resources?version=1`, 7],
  [`${STATE}/-/outputs`, 8, "Show values"],
  [`${STATE}/-/diff?from=1&to=2`, 9, "Show values"],
  [`${STATE}/-/refusals`, 6],
  [`${STATE}/-/blame?address=terraform_data.db`, 8],
  [`${STATE}/-/connect`, 6],
  [STATE, 9, "Roll back to v1"],
  [STATE, 10, "Force unlock"],
  ["#/tokens", 1, "New token"],
  [`#/sign-in?error=${encoded}`, 0],
  ["#/nowhere", 0],
];

async function seed() {
  const more = { lineage: MARKUP, outputs: { [MARKUP]: { value: MARKUP, type: "string" } } };
  await write(NAME, stateOf(1, { [`db:${MARKUP}`]: MARKUP, web: { [MARKUP]: 1 } }, more));
  await write(NAME, stateOf(2, { web: { [MARKUP]: MARKUP } }, more));
  await api("POST", `/v1/states/${NAME}/-/rollback`, { version: 2, reason: MARKUP });
  await write(NAME, stateOf(9, {}, { lineage: `${MARKUP}2` }), 412);
  await lock(NAME, { ID: MARKUP, Operation: MARKUP, Who: MARKUP, Info: MARKUP });
  await write("other", stateOf(1, { [`db:${MARKUP}`]: 1, [`web:${MARKUP}`]: 1 }));
  await api("POST", "/v1/logins", { description: MARKUP });
  await newToken("ci", `read:${MARKUP}/*`);
}

async function check(page, [link, times, label]) {
  await open(page, link);
  if (label) await press(page, label);
  await page.waitForFunction(
    ([text, least]) => document.body.innerText.split(text).length > least,
    [TEXT, times],
  );
  await settled(page);
  await assertSound(page, link);
}

await seed();
await inBrowser(async (page) => {
  await signIn(page);
  await page.locator("main a").first().click();
  await see(page, "Resources over time");
  assert.equal(await page.innerText("h1"), `${MARKUP}/${MARKUP}`);
  for (const view of VIEWS) await check(page, view);
});
