import assert from "node:assert/strict";

import { Client, StreamableHTTPClientTransport, type CallToolRequestOptions } from "@modelcontextprotocol/client";

type Arguments = Record<string, unknown>;

/** The official client, and the person in front of it. */
export class Connection {
  /** Every question that the person was asked. */
  readonly questions: string[] = [];
  confirms = true;

  private constructor(readonly client: Client) {}

  static async open(url: string, revision: string, headers: Record<string, string>): Promise<Connection> {
    const client = new Client(
      { name: "shipyard-test", version: "1" },
      { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: revision < "2026" ? "legacy" : "auto" } },
    );
    const connection = new Connection(client);
    client.setRequestHandler("elicitation/create", (request) => {
      connection.questions.push(request.params.message);
      return connection.confirms ? { action: "accept", content: { confirm: true } } : { action: "decline" };
    });
    await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
    assert.equal(client.getNegotiatedProtocolVersion(), revision);
    return connection;
  }

  /** Calls a tool that must succeed. */
  async call<Result>(name: string, args: Arguments, options?: CallToolRequestOptions): Promise<Result> {
    const result = await this.client.callTool({ name, arguments: args }, options);
    assert.ok(!result.isError, `${name}: ${JSON.stringify(result.content)}`);
    return result.structuredContent as Result;
  }

  /** Calls a tool that must fail, and say why. */
  async refused(name: string, args: Arguments, why: RegExp): Promise<void> {
    const result = await this.client.callTool({ name, arguments: args });
    assert.match(JSON.stringify(result.content), why);
    assert.equal(result.isError, true);
  }
}
