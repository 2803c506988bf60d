import { h } from "../core/dom.js";
import { encodeName } from "../core/links.js";
import { snippet } from "../parts/controls.js";

/** @param {string} name */
export function connectSteps(name) {
  // Encoding also keeps quotes and templates out of the HCL string.
  const address = new URL(`state/${encodeName(name)}`, document.baseURI);
  address.username = address.password = "";
  const block = `terraform {
  backend "http" {
    address        = "${address}"
    lock_address   = "${address}"
    unlock_address = "${address}"
  }
}`;
  const commands = `export TF_HTTP_USERNAME=terraform TF_HTTP_PASSWORD=YOUR_TOKEN
terraform init -migrate-state    # or: tofu init -migrate-state`;
  return h(
    "ol",
    "steps",
    h("li", "", h("p", "", "Put this block in your configuration."), snippet("backend.tf", block)),
    h(
      "li",
      "",
      h(
        "p",
        "",
        "Give the client a token that may write this state. An existing state moves here.",
      ),
      snippet("Shell", commands),
    ),
  );
}

/** @param {import("../core/types.js").StateVisit} visit */
export function connectTab({ state }) {
  return h("div", "card pad", connectSteps(state.name));
}
