// The official client, which is told only the endpoint. Usage: client.js URL PERSON TOOL ARGUMENTS.
// It prints the access token that it got, and the tool's result.
import assert from "node:assert/strict";

import {
  Client,
  StreamableHTTPClientTransport,
  UnauthorizedError,
  type OAuthClientProvider,
} from "@modelcontextprotocol/client";

const [endpoint = "", person = "", name = "", args = "{}"] = process.argv.slice(2);
const redirectUrl = "http://127.0.0.1:1/back";

/** Follows redirects as a browser does, up to the one that leads back to this client. */
async function browse(url: URL): Promise<URLSearchParams> {
  const cookies = new Map<string, string>();
  while (!url.href.startsWith(redirectUrl)) {
    const headers = { "X-Person": person, Cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { redirect: "manual", headers });
    for (const [pair = ""] of response.headers.getSetCookie().map((cookie) => cookie.split(";"))) {
      cookies.set(pair.slice(0, pair.indexOf("=")), pair);
    }
    const location = response.headers.get("Location");
    assert.ok(location, await response.text());
    url = new URL(location, url);
  }
  return url.searchParams;
}

let registered: Awaited<ReturnType<OAuthClientProvider["clientInformation"]>>;
let tokens: Awaited<ReturnType<OAuthClientProvider["tokens"]>>;
let verifier = "";
let answer = new URLSearchParams();
const authProvider: OAuthClientProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none", grant_types: ["authorization_code"] },
  clientInformation: () => registered,
  saveClientInformation: (given) => void (registered = given),
  tokens: () => tokens,
  saveTokens: (given) => void (tokens = given),
  codeVerifier: () => verifier,
  saveCodeVerifier: (given) => void (verifier = given),
  redirectToAuthorization: async (url) => void (answer = await browse(url)),
};

const newTransport = () => new StreamableHTTPClientTransport(new URL(endpoint), { authProvider });
const newClient = () => new Client({ name: "shipyard-test", version: "1" });
const refused = newTransport();
await assert.rejects(newClient().connect(refused), UnauthorizedError);
await refused.finishAuth(answer);
const client = newClient();
await client.connect(newTransport());
const result = await client.callTool({ name, arguments: JSON.parse(args) as Record<string, unknown> });
console.log(JSON.stringify({ token: tokens?.access_token, result: JSON.stringify(result) }));
await client.close();
