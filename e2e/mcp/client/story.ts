// Takes a new agent from nothing to live, through an approval and a rollback, on the project in ../testdata.
import assert from "node:assert/strict";

import { Connection } from "./connection.js";

interface Deployment {
  verdict: string;
  version: number;
  live_version: number;
  link: string;
  failures: { checks: { expected: string; actual: string }[]; changes: { after: Record<string, string> }[]; reply: string }[];
}

interface Turn {
  run_id: string;
  version: number;
  reply: string;
  outcome: string;
}

interface Call {
  id: string;
  state: string;
  result: string;
}

const { MCP_URL: url, REVISION: revision, AGENT: name, MAKER_TOKEN: makerToken, APPROVER_TOKEN: approverToken } = process.env;
assert.ok(url && revision && name && makerToken && approverToken);
const maker = await Connection.open(url, revision, { Authorization: `Bearer ${makerToken}`, "Shipyard-Caller": '{"account": "A-7"}' });
const approver = await Connection.open(url, revision, { Authorization: `Bearer ${approverToken}` });

assert.equal((await maker.client.listTools()).tools.length, 29);
const library = await maker.call<{ tools: { name: string }[] }>("list_library", {});
const { packs } = await maker.call<{ packs: { name: string }[] }>("list_test_packs", {});
const agent = {
  name,
  goal: "Give credits.",
  profile: "default",
  tools: library.tools.map((tool) => tool.name),
  test_packs: packs.map((pack) => pack.name),
  instructions: "Give what is asked.",
};
const scenarios = [
  {
    name: "small-credit",
    caller: { account: "A-1" },
    conversation: [{ user: "Credit 5.25" }],
    assert: [{ table: "credits", where: { account: "A-1" }, sum: { column: "amount", eq: 5.25 } }],
  },
];

await maker.refused("create_agent", { agent: { ...agent, tools: ["credits.giv"] }, scenarios }, /credits\.give.*agent\.tools\[0\]/);
assert.equal((await maker.call<{ valid: boolean }>("validate_agent", { agent, scenarios })).valid, true);
await maker.call("create_agent", { agent, scenarios });

const progress: number[] = [];
const first = await maker.call<Deployment>("deploy_agent", { name }, { onprogress: (now) => progress.push(now.progress) });
assert.deepEqual([first.verdict, first.live_version, progress.at(-1)], ["PASSED", 1, 2]);
assert.ok(first.link.startsWith(new URL("/gates/", url).href), first.link);

const hello = await maker.call<Turn>("chat_with_agent", { name, message: "Credit 3" });
assert.match(hello.reply, /A-7/);
const large = await maker.call<Turn>("chat_with_agent", { name, message: "Credit 40", run_id: hello.run_id });
assert.deepEqual([large.run_id, large.outcome], [hello.run_id, "awaiting_approval"]);

const [waiting] = (await approver.call<{ calls: Call[] }>("list_pending_approvals", { name })).calls;
const approval = { call_id: waiting?.id, decision: "approve" };
approver.confirms = false;
await approver.refused("decide_approval", approval, /did not confirm/);
approver.confirms = true;
const approved = await approver.call<Call>("decide_approval", approval);
assert.equal(approved.state, "done");
assert.match(approved.result, /40/);
await approver.refused("decide_approval", approval, /is done/);
assert.equal(approver.questions.length, 2);
assert.match(approver.questions[1] ?? "", /credits\.give.*"amount":40.*A-7/s);
const run = await approver.call<{ run: { turns: number } }>("get_run", { run_id: hello.run_id });
assert.equal(run.run.turns, 2);

await maker.call("create_agent", { agent: { ...agent, instructions: "Be generous." }, scenarios });
const blocked = await maker.call<Deployment>("deploy_agent", { name });
assert.deepEqual([blocked.verdict, blocked.version, blocked.live_version], ["BLOCKED", 2, 1]);
const [failure] = blocked.failures;
assert.match(failure?.checks[0]?.expected ?? "", /5\.25/);
assert.match(failure?.checks[0]?.actual ?? "", /20/);
assert.equal(failure?.changes[0]?.after.amount, "20");
assert.match(failure?.reply ?? "", /^Done/);
assert.deepEqual(await maker.call("get_results", { name }), blocked);
assert.equal((await maker.call<Deployment>("get_results", { name, version: 1 })).verdict, "PASSED");

await maker.call("create_agent", { agent: { ...agent, instructions: "Be brief." }, scenarios });
assert.equal((await maker.call<Deployment>("deploy_agent", { name })).live_version, 3);
maker.confirms = false;
await maker.refused("rollback_agent", { name }, /did not confirm/);
const { agents } = await maker.call<{ agents: { name: string; live_version: number }[] }>("list_agents", {});
assert.equal(agents.find((listed) => listed.name === name)?.live_version, 3);
maker.confirms = true;
await maker.call("rollback_agent", { name });
assert.match(maker.questions.at(-1) ?? "", /from v3 to v1/);
assert.equal((await maker.call<Turn>("chat_with_agent", { name, message: "Hello" })).version, 1);

await Promise.all([maker.client.close(), approver.client.close()]);
