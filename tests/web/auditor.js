// The auditor's questions on the page. Each argument names one, and TFLEDGER_TOKEN is the auditor's.
import assert from "node:assert/strict";
import { assertSound, follow, inBrowser, press, see, settled, signIn } from "./support/browser.js";

await inBrowser(async (page) => {
  const row = (...texts) =>
    texts.reduce((rows, hasText) => rows.filter({ hasText }), page.getByRole("row"));

  async function filter(kind, fields) {
    await follow(page, "Audit");
    await see(page, "For reads and denials, choose them under Kind.");
    await page.getByLabel("Kind").selectOption({ label: kind });
    for (const [label, text] of Object.entries(fields)) await page.getByLabel(label).fill(text);
    await press(page, "Filter");
    await page.getByRole("link", { name: "Clear" }).waitFor();
    await settled(page);
  }

  async function verify(verdict) {
    await follow(page, "Audit");
    await press(page, "Verify");
    await see(page, verdict);
  }

  const questions = {
    async reads() {
      await filter("Reads", { State: "prod/", Since: "7d" });
      await row("prod/app", "backup", "The whole state", "v1", "with a command").waitFor();
      await row("prod/app", "web", "Its outputs", "the http backend", "127.0.0.1").waitFor();
      assert.equal(await row("prod/app").count(), 2);
      await assertSound(page, "the reads");
    },
    async denials() {
      await filter("Denials", {});
      await row("prod/app", "web", "GET /state/{name}").waitFor();
      assert.equal(await row("backup").count(), 0);
    },
    async forced(day) {
      await filter("Locks", { Since: day, Until: day });
      await row("prod/app", "ada@example.com", "the job died").waitFor();
    },
    async unused() {
      await follow(page, "Tokens");
      await row("old", "write:*", "Never used").waitFor();
      await row("auditor", "audit:*").waitFor();
      assert.equal(await row("Never used").count(), 1);
      assert.equal(await page.getByRole("button", { name: /Revoke|Rotate/ }).count(), 0);
      await assertSound(page, "the tokens");
      await filter("Tokens", {});
      await row("old", "write:*").waitFor();
    },
    unaltered: () => verify("The history is unaltered"),
    altered: () => verify("record 1 of the access log"),
  };

  await signIn(page, process.env.TFLEDGER_TOKEN);
  for (const [name, argument] of process.argv.slice(2).map((each) => each.split("="))) {
    await questions[name](argument);
  }
});
