// An OpenID Connect provider on loopback. Usage: provider.js CALLBACK_URL. It prints its issuer.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

import Provider from "oidc-provider";

const people: Record<string, Record<string, unknown>> = {
  ada: { email: "Ada@corp.test", groups: ["platform"], customer: "A" },
  // This is Ada again, after a change of address.
  renamed: { email: "lovelace@corp.test", groups: ["platform"] },
  bob: { email: "bob@corp.test", groups: ["treasury"], customer: "B" },
  // Bea shares an account with Bob.
  bea: { email: "bea@corp.test", groups: ["treasury"], customer: "B" },
  eve: { email: "eve@corp.test", groups: ["visitors"] },
};

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
let accessSeconds = 600;

function newProvider(): Provider {
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
  return new Provider(issuer, {
    clients: [{ client_id: "shipyard", client_secret: "client-secret", redirect_uris: [process.argv[2] ?? ""] }],
    jwks: { keys: [{ ...key, kid: randomUUID() }] },
    cookies: { keys: ["cookie-key"] },
    claims: { openid: ["sub"], email: ["email"], profile: ["groups", "customer"] },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ ...people[sub], sub }) }),
    extraTokenClaims: (_, token) => ("accountId" in token ? people[token.accountId] : undefined),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        useGrantedResource: () => true,
        getResourceServerInfo: () => ({ scope: "email profile", accessTokenFormat: "jwt" }),
      },
    },
    ttl: { AccessToken: () => accessSeconds, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
  });
}

let provider = newProvider();

/** Stands in for the pages where a person types a password and consents. The header X-Person says who they are. */
async function interact(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = String(request.headers["x-person"]);
  const grant = new provider.Grant({ accountId, clientId: String(params.client_id) });
  grant.addOIDCScope(String(params.scope));
  if (typeof params.resource === "string") grant.addResourceScope(params.resource, "email profile");
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

server.on("request", (request, response) => {
  const url = new URL(request.url ?? "", issuer);
  if (url.pathname.startsWith("/interaction/")) return void interact(request, response);
  if (url.pathname === "/test/rotate") provider = newProvider();
  else if (url.pathname === "/test/life") accessSeconds = Number(url.searchParams.get("seconds"));
  else if (url.pathname === "/test/rename") people.ada = { ...people.ada, ...people.renamed };
  else return void provider.callback()(request, response);
  response.end();
});
console.log(issuer);
