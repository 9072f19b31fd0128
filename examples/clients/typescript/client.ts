// Lists agents, holds a conversation and lists approvals, over REST.
//
//   npm ci && npm run build
//   SHIPYARD_URL=... SHIPYARD_TOKEN=... node dist/client.js AGENT CALLER_JSON MESSAGE...
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";

const url = process.env.SHIPYARD_URL ?? "http://127.0.0.1:18280";
// Small, so that even a few agents take several pages.
const pageSize = "2";

interface Agent { name: string; live_version: number }
interface Call { id: string; tool: string }
interface Turn { run_id: string; message: string; caller_json: string }
interface Failure { message: string }
interface Line {
  result?: { text?: string; tool?: { tool: string; outcome: string }; done?: { run_id: string } };
  error?: Failure;
}

async function send(path: string, init: RequestInit = {}): Promise<Response> {
  const request = new Request(new URL(path, url), init);
  request.headers.set("Authorization", `Bearer ${process.env.SHIPYARD_TOKEN ?? ""}`);
  const response = await fetch(request);
  if (!response.ok) throw new Error(((await response.json()) as Failure).message);
  return response;
}

async function* pages<Page>(path: string): AsyncGenerator<Awaited<Page>> {
  let token = "";
  do {
    const query = new URLSearchParams({ page_size: pageSize, page_token: token });
    const page = (await (await send(`${path}?${query.toString()}`)).json()) as Awaited<Page> & { next_page_token: string };
    yield page;
    token = page.next_page_token;
  } while (token);
}

/** Prints a turn as it happens, and returns the id of its run. */
async function say(agent: string, turn: Turn, key: string): Promise<string> {
  const { body } = await send(`/v1/agents/${encodeURIComponent(agent)}/chat`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Idempotency-Key": key },
    body: JSON.stringify(turn),
  });
  for await (const line of createInterface(Readable.from(body ?? []))) {
    const { result, error } = JSON.parse(line) as Line;
    if (error) throw new Error(error.message);
    if (result?.text !== undefined) console.log("said", result.text);
    if (result?.tool) console.log("tool", result.tool.tool, result.tool.outcome);
    if (result?.done) return result.done.run_id;
  }
  throw new Error("the turn was cut off");
}

async function main([agent, caller, ...messages]: string[]): Promise<void> {
  if (!agent || !caller || messages.length === 0) throw new Error("give AGENT CALLER_JSON MESSAGE...");
  for await (const page of pages<{ agents: Agent[] }>("/v1/agents")) {
    for (const found of page.agents) console.log(`agent ${found.name} v${String(found.live_version)}`);
  }
  let runId = "";
  for (const message of messages) {
    // Send the same key when you retry a message, and it is played only once.
    runId = await say(agent, { run_id: runId, message, caller_json: caller }, randomUUID());
  }
  for await (const page of pages<{ calls: Call[] }>("/v1/approvals")) {
    for (const call of page.calls) console.log("approval", call.id, call.tool);
  }
}

main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
});
