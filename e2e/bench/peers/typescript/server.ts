// The benchmark's two tools, on the official TypeScript SDK.
import { randomUUID, timingSafeEqual } from "node:crypto";
import { createWriteStream } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { localhostOriginValidation, NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer, type CallToolResult } from "@modelcontextprotocol/server";
import pg from "pg";
import * as z from "zod/v4";

function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set`);
  return value;
}

const bearer = Buffer.from(`Bearer ${setting("TOKEN")}`);
const audit = createWriteStream(setting("AUDIT_LOG"), { flags: "a" });
const pool = new pg.Pool({ connectionString: setting("DATABASE_URL"), max: 16, idleTimeoutMillis: 0 });
const crm = new Client({ name: "shop", version: "1" }, { versionNegotiation: { mode: "auto" } });
await crm.connect(new StreamableHTTPClientTransport(new URL(setting("CRM_URL"))));

const inputSchema = z.object({ account: z.string(), limit: z.int() });
type Arguments = z.infer<typeof inputSchema>;

function guarded(tool: string, run: (args: Arguments) => Promise<CallToolResult>) {
  return async (args: Arguments): Promise<CallToolResult> => {
    const began = performance.now();
    let outcome = "blocked";
    try {
      if (args.limit > 100) return { isError: true, content: [{ type: "text", text: "At most 100 rows." }] };
      outcome = "error";
      const result = await run(args);
      outcome = "ok";
      return result;
    } finally {
      audit.write(JSON.stringify({ time: new Date(), event: "call", tool, arguments: args, outcome, ms: performance.now() - began }) + "\n");
    }
  };
}

const listOrders = guarded("list_orders", async ({ account, limit }) => {
  // A named statement is prepared once for each connection.
  const text = "select id, item, total from orders where account = $1 order by id limit $2";
  const { rows } = await pool.query({ name: "list_orders", text, values: [account, limit] });
  return { content: [{ type: "text", text: JSON.stringify(rows) }] };
});
const findContacts = guarded("find_contacts", (args) => crm.callTool({ name: "find_contacts", arguments: args }));

function shop(): McpServer {
  const server = new McpServer({ name: "shop", version: "1" });
  server.registerTool("list_orders", { description: "List the orders of an account.", inputSchema }, listOrders);
  server.registerTool("find_contacts", { description: "Find the contacts of an account.", inputSchema }, findContacts);
  return server;
}

const stateless = toNodeHandler(createMcpHandler(shop, { legacy: "reject" }));
const sessions = new Map<string, NodeStreamableHTTPServerTransport>();

// A session spares a 2025 client the new server that the SDK's default makes for each request.
async function inSession(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const known = sessions.get(String(request.headers["mcp-session-id"]));
  if (known) return known.handleRequest(request, response);
  const transport: NodeStreamableHTTPServerTransport = new NodeStreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    enableJsonResponse: true,
    onsessioninitialized: (id) => void sessions.set(id, transport),
    onsessionclosed: (id) => void sessions.delete(id),
  });
  await shop().connect(transport);
  return transport.handleRequest(request, response);
}

const validOrigin = localhostOriginValidation();
createServer((request, response) => {
  if (!validOrigin(request, response)) return;
  const given = Buffer.from(request.headers.authorization ?? "");
  if (given.length !== bearer.length || !timingSafeEqual(given, bearer)) {
    response.writeHead(401).end();
    return;
  }
  const serve = (request.headers["mcp-protocol-version"] ?? "") >= "2026" ? stateless : inSession;
  void serve(request, response);
}).listen(Number(setting("PORT")), "127.0.0.1");
