import { h } from "../core/dom.js";
import { encodeName, stateLink } from "../core/links.js";
import { workspaceOf } from "../core/workspaces.js";
import { snippet } from "../parts/controls.js";
import { warning } from "../parts/feedback.js";

/** @type {(text: string, title: string, code: string) => HTMLElement} */
const step = (text, title, code) => h("li", "", h("p", "", text), snippet(title, code));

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
    step("Put this block in your configuration.", "backend.tf", block),
    step(
      "Give the client a token that may write this state. An existing state moves here.",
      "Shell",
      commands,
    ),
  );
}

/** @param {string} text */
const hclString = (text) => JSON.stringify(text).replace(/([$%])\{/g, "$1$1{");

/** @param {{organization: string, workspace: string}} names */
function cloudSteps({ organization, workspace }) {
  const block = `terraform {
  cloud {
    hostname     = "${location.host}"
    organization = ${hclString(organization)}

    workspaces {
      name = ${hclString(workspace)}
    }
  }
}`;
  const commands = `terraform login ${location.host}    # or: tofu login
terraform init`;
  return [
    location.protocol !== "https:" &&
      warning("The cloud block works only over HTTPS. Serve with TLS, and open this page there"),
    h(
      "ol",
      "steps",
      step("Put this block in your configuration, in place of any backend.", "cloud.tf", block),
      step(
        "Sign in through this page. If init offers to move a state here, answer yes.",
        "Shell",
        commands,
      ),
    ),
  ];
}

/** @param {import("../core/types.js").StateVisit} visit */
export function connectTab({ state: { name }, query }) {
  const names = workspaceOf(name);
  const isCloud = names && query.get("with") === "cloud";
  /** @type {(label: string, way: string, isCurrent: boolean) => HTMLElement} */
  const choice = (label, way, isCurrent) =>
    h(
      "a",
      {
        class: "button",
        href: stateLink(name, "connect", { with: way }),
        "aria-current": isCurrent && "true",
      },
      label,
    );
  return h(
    "div",
    "card pad stack",
    names &&
      h(
        "nav",
        { class: "segments ways", "aria-label": "Connect with" },
        choice("http backend", "", !isCloud),
        choice("cloud block", "cloud", Boolean(isCloud)),
      ),
    isCloud ? cloudSteps(names) : connectSteps(name),
  );
}
