// Takes the path that a waiting `apply` printed. Run 3 is queued behind it.
import { confirm, follow, inBrowser, open, press, see, signIn } from "./support/browser.js";

const heading = (page) => page.locator(".heading");

await inBrowser(async (page) => {
  await signIn(page, undefined, process.argv[2].slice(1));
  await see(page.getByLabel("Log of the plan"), "random_pet.name");
  await see(page, "3 to add");
  await open(page, "#/");
  await see(page.getByRole("row", { name: "acme/app" }), "Locked");
  await follow(page, "acme/app");
  await page.getByRole("button", { name: "Force unlock" }).waitFor();
  await follow(page, "Run #2");
  await press(page, "Confirm & Apply");
  await confirm(page, "Confirm & Apply", "as agreed");
  await see(page.getByLabel("Log of the apply"), "Apply complete!");
  await see(heading(page), "Applied");

  await follow(page, "Wrote v1");
  await see(page, "terraform_data.item[0]");
  await follow(page, "Timeline");
  await see(page, "started by admin");
  await see(page, "confirmed by admin");
  await follow(page, "Run #2");
  await see(page, "Confirmed by admin");

  await open(page, "#/audit?kind=run_confirm");
  await see(page, "as agreed");
  await follow(page, "Run #2");
  await see(page, "Confirmed by admin");

  await open(page, "#/states/acme/app/-/runs");
  await press(page, "New run");
  await press(page, "Start");
  await see(heading(page), "Apply #5");
  await see(heading(page), "No changes");
  await see(heading(page), "from the page");
});
