// Lists, calls and approves with the official TypeScript client, on one transport and one revision.
import assert from "node:assert/strict";

import { Client, StreamableHTTPClientTransport, type ElicitResult } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const env = process.env as Record<"TRANSPORT" | "REVISION" | "ACCOUNT" | "MCP_URL" | "TOKEN" | "SHIPYARD" | "BUNDLE", string>;

async function connect(person?: (question: string) => ElicitResult): Promise<Client> {
  const client = new Client(
    { name: "shipyard-test", version: "1" },
    { capabilities: person ? { elicitation: { form: {} } } : {}, versionNegotiation: { mode: env.REVISION < "2026" ? "legacy" : "auto" } },
  );
  if (person) client.setRequestHandler("elicitation/create", (request) => person(request.params.message));
  await client.connect(
    env.TRANSPORT === "stdio"
      ? new StdioClientTransport({ command: env.SHIPYARD, args: ["run-bundle", env.BUNDLE, "--stdio"], env })
      : new StreamableHTTPClientTransport(new URL(env.MCP_URL), { requestInit: { headers: { Authorization: `Bearer ${env.TOKEN}` } } }),
  );
  assert.equal(client.getNegotiatedProtocolVersion(), env.REVISION);
  return client;
}

async function call(client: Client, name: string, args: object, fails: boolean, want: string): Promise<void> {
  const { content, isError } = await client.callTool({ name, arguments: { account: env.ACCOUNT, ...args } });
  assert.ok(content[0]?.type === "text" && content[0].text.includes(want), JSON.stringify(content));
  assert.equal(isError ?? false, fails);
}

const questions: string[] = [];
const attended = await connect((question) => {
  questions.push(question);
  return question.includes('"amount":30') ? { action: "accept", content: { confirm: true } } : { action: "decline" };
});
const { tools } = await attended.listTools();
assert.deepEqual(Object.fromEntries(tools.map((tool) => [tool.name, tool.annotations?.readOnlyHint ?? false])), { give: false, total: true });
await call(attended, "give", { amount: 1 }, false, '[{"amount":1}]');
await call(attended, "give", { amount: 30 }, false, '[{"amount":30}]');
await call(attended, "give", { amount: 40 }, true, "approv");
assert.equal(questions.length, 2);
await attended.close();

const unattended = await connect();
await call(unattended, "give", { amount: 50 }, true, "this client cannot ask");
await call(unattended, "give", { amount: 2 }, false, '[{"amount":2}]');
await call(unattended, "total", {}, false, '[{"total":33}]');
await unattended.close();
