// One turn of an agent that is built on the Vercel AI SDK.
import { json } from "node:stream/consumers";
import { createMCPClient } from "@ai-sdk/mcp";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { type ModelMessage, stepCountIs, streamText } from "ai";

type Turn = Record<"token" | "mcp_url" | "openai_base_url", string> & { messages: ModelMessage[] };

const turn = (await json(process.stdin)) as Turn;
const headers = { Authorization: `Bearer ${turn.token}` };
const mcp = await createMCPClient({ transport: { type: "http", url: turn.mcp_url, headers } });
const provider = createOpenAICompatible({ name: "shipyard", baseURL: turn.openai_base_url, headers });
const result = streamText({
  model: provider("gpt-4.1-mini"),
  system: "Help the customer, using your tools.",
  messages: turn.messages,
  tools: await mcp.tools(),
  stopWhen: stepCountIs(20),
  experimental_telemetry: { isEnabled: false },
});
console.log(JSON.stringify({ reply: await result.text }));
await mcp.close();
