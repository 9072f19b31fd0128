// The teller as a promptfoo provider. It returns the end state, for the assertions.
import { type Desk, inMemory, onPGlite } from "./desks.js";

interface Call {
  id: string;
  function: { name: string; arguments: string };
}

interface Message {
  role: string;
  content: string | null;
  tool_calls?: Call[];
  tool_call_id?: string;
}

function tool(name: string, description: string, properties: Record<string, { type: string }>) {
  return { type: "function", function: { name, description, parameters: { type: "object", properties, required: Object.keys(properties) } } };
}

const tools = [
  tool("get_account", "Read an account.", { id: { type: "integer" } }),
  tool("apply_credit", "Credit an account.", { id: { type: "integer" }, amount: { type: "number" }, reason: { type: "string" } }),
];

async function ask(messages: Message[]): Promise<Message> {
  const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ model: "teller", messages, tools }),
  });
  const { choices } = (await response.json()) as { choices: [{ message: Message }] };
  return choices[0].message;
}

async function run(desk: Desk, call: Call): Promise<unknown> {
  const { id, amount, reason } = JSON.parse(call.function.arguments) as { id: number; amount: number; reason: string };
  if (call.function.name === "get_account") return desk.account(id);
  if (amount > 100) return { error: "At most 100." };
  return (await desk.credit({ account_id: id, amount, reason })) ? [{ amount }] : { error: "No such account." };
}

export default class Teller {
  private readonly open: typeof inMemory;

  constructor(options: { config: { state: "memory" | "pglite" } }) {
    this.open = options.config.state === "pglite" ? onPGlite : inMemory;
  }

  id() {
    return "teller";
  }

  async callApi(prompt: string, { vars }: { vars: { account: number } }) {
    const desk = await this.open({ account_id: vars.account, amount: 0.5, reason: "Earlier" });
    const messages: Message[] = [
      { role: "system", content: "Refund fees. Read the account before you credit it." },
      { role: "user", content: prompt },
    ];
    const called: string[] = [];
    try {
      for (let step = 0; step < 10; step++) {
        const message = await ask(messages);
        messages.push(message);
        if (!message.tool_calls?.length) {
          const [account] = await desk.account(vars.account);
          return { output: message.content, metadata: { called, balance: account?.balance, credits: await desk.credits() } };
        }
        for (const call of message.tool_calls) {
          called.push(call.function.name);
          messages.push({ role: "tool", tool_call_id: call.id, content: JSON.stringify(await run(desk, call)) });
        }
      }
      return { error: "The agent ran out of steps." };
    } finally {
      await desk.close();
    }
  }
}
