// Checks webhooks with the Standard Webhooks library. Usage: verify.js SECRET REQUESTS_JSON.
import assert from "node:assert/strict";

import { Webhook } from "standardwebhooks";

const [secret = "", requests = "[]"] = process.argv.slice(2);
const received = JSON.parse(requests) as { Body: string; Headers: Record<string, string> }[];
assert.ok(received.length > 0);
for (const { Body, Headers } of received) {
  new Webhook(secret).verify(Body, Headers);
  assert.throws(() => new Webhook(secret).verify(Body + " ", Headers));
}
