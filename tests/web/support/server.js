// The node that the bats suite started, as its admin.
import assert from "node:assert/strict";

export const { URL: SERVER, TFLEDGER_TOKEN: ADMIN_TOKEN } = process.env;

/** Fails unless the answer has that status, and gives its JSON. */
export async function api(method, path, body, status = 200) {
  const reply = await fetch(SERVER + path, {
    method,
    headers: { Authorization: `Bearer ${ADMIN_TOKEN}` },
    body: body && JSON.stringify(body),
  });
  const text = await reply.text();
  assert.equal(reply.status, status, `${method} ${path}: ${text}`);
  return text && JSON.parse(text);
}

export async function newToken(name, ...grants) {
  return (await api("POST", "/v1/tokens", { name, grants })).secret;
}

/** A state with one `terraform_data` for each member of `inputs`, whose `password` is marked. */
export function stateOf(
  serial,
  inputs,
  { lineage = "first", outputs = {}, password = "none" } = {},
) {
  const resources = Object.entries(inputs).map(([key, input]) => ({
    mode: "managed",
    type: "terraform_data",
    name: key.split(":")[0],
    provider: 'provider["terraform.io/builtin/terraform"]',
    instances: [
      {
        index_key: key.split(":")[1],
        schema_version: 0,
        attributes: { id: `id-${key}`, input, password },
        sensitive_attributes: [[{ type: "get_attr", value: "password" }]],
      },
    ],
  }));
  return { version: 4, terraform_version: "1.9.0", serial, lineage, outputs, resources };
}

export const write = (name, state, status) => api("POST", `/state/${name}`, state, status);

export const lock = (name, claims) =>
  api("LOCK", `/state/${name}`, {
    ID: "run-1",
    Operation: "OperationTypeApply",
    Who: "ci@runner",
    ...claims,
  });
