// An OIDC issuer on loopback, over HTTPS, that shares no code with the server. It takes tls.key and
// tls.crt from the working folder and writes issuer.url. /rotate changes the key. /jwt gives a JWT,
// whose audience and further claims the query may name.
import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";

const newKey = () => ({ kid: randomUUID(), ...generateKeyPairSync("rsa", { modulusLength: 2048 }) });
const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
let key = newKey();
let url;

function newJwt({ audience = "tfledger", ...more }) {
  const now = Math.floor(Date.now() / 1000);
  const claims = { iss: url, aud: audience, sub: "repo:acme/app", repository: "acme/app", ...more };
  const text = `${encode({ alg: "RS256", kid: key.kid })}.${encode({ ...claims, iat: now, exp: now + 900 })}`;
  return `${text}.${sign("sha256", Buffer.from(text), key.privateKey).toString("base64url")}`;
}

const routes = {
  "/.well-known/openid-configuration": () => ({ issuer: url, jwks_uri: `${url}/keys` }),
  "/keys": () => ({ keys: [{ kid: key.kid, ...key.publicKey.export({ format: "jwk" }) }] }),
  "/jwt": (query) => ({ value: newJwt(query) }),
  "/rotate": () => {
    key = newKey();
    return {};
  },
};

const tls = { key: readFileSync("tls.key"), cert: readFileSync("tls.crt") };
const server = createServer(tls, (request, reply) => {
  const { pathname, searchParams } = new URL(request.url, url);
  reply.end(JSON.stringify(routes[pathname](Object.fromEntries(searchParams))));
});
server.listen(0, "127.0.0.1", () => {
  url = `https://127.0.0.1:${server.address().port}`;
  writeFileSync("issuer.url", url);
});
