import { viewLink } from "../core/links.js";
import { linkButton } from "../parts/controls.js";
import { heading } from "../parts/lists.js";

export function missingView() {
  return heading(
    "Nothing is here",
    "This address names no view. It may have been cut short.",
    linkButton("See all states", viewLink("")),
  );
}
