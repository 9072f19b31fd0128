// One turn of an agent that is built on the Vercel AI SDK.
import { json } from "node:stream/consumers";
import { createMCPClient } from "@ai-sdk/mcp";
import { openai } from "@ai-sdk/openai";
import { type ModelMessage, stepCountIs, streamText } from "ai";

type Turn = Record<"token" | "mcp_url", string> & { messages: ModelMessage[] };

const turn = (await json(process.stdin)) as Turn;
const headers = { Authorization: `Bearer ${turn.token}` };
const mcp = await createMCPClient({ transport: { type: "http", url: turn.mcp_url, headers } });
const result = streamText({
  model: openai("gpt-4.1-mini"),
  system: "Help the customer, using your tools.",
  messages: turn.messages,
  tools: await mcp.tools(),
  stopWhen: stepCountIs(20),
});
console.log(JSON.stringify({ reply: await result.text }));
await mcp.close();
