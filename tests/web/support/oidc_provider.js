// npm's oidc-provider on loopback. Like Okta, it keeps groups and email out of the ID token. It
// takes the node's address, and writes provider.url into the working folder.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const PERSON = {
  sub: "f47ac10b-58cc-4372-a567-0e02b2c3d479",
  email: "ada@example.com",
  email_verified: true,
  groups: ["staff", "platform"],
};

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${server.address().port}`;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const provider = new Provider(url, {
  clients: [
    {
      client_id: "tfledger",
      client_secret: "a secret: with +/= in it",
      redirect_uris: [`${process.argv[2]}/v1/sign-in/corp/callback`],
    },
  ],
  claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  cookies: { keys: ["test"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, accountId) => ({ accountId, claims: () => PERSON }),
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  ttl: { IdToken: 300 },
});

/** The library leaves the form to its user. Its own sample loads a font from the internet. */
async function interact(request, reply) {
  const { params } = await provider.interactionDetails(request, reply);
  if (request.url.endsWith("?cancel")) {
    const result = { error: "access_denied", error_description: "Ada <b>said</b> no" };
    return provider.interactionFinished(request, reply, result);
  }
  if (!request.url.endsWith("?allow")) {
    reply.setHeader("Content-Type", "text/html");
    return reply.end('<a href="?allow">Allow</a> <a href="?cancel">Cancel</a>');
  }
  const grant = new provider.Grant({ accountId: PERSON.sub, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId: PERSON.sub }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, reply, result);
}

const protocol = provider.callback();
server.on("request", (request, reply) =>
  (request.url.startsWith("/interaction/") ? interact : protocol)(request, reply),
);
writeFileSync("provider.url", url);
