package mcpgateway

import (
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
)

// tools has every tool, with the role that it needs. The API enforces the same role, and the token's scope.
var tools = slices.Concat(agentTools, shipTools, knowledgeTools)

var agentTools = []tool{
	{"list_library", access.Viewer, reads, takes(listLibrary), "List the library",
		"List what a project's agents are built from: tools, the policies that bind them, instruction blocks and model profiles. " +
			"Then pass names to get definitions: a tool's input schema and SQL show the arguments, tables and columns that scenarios need."},
	{
		"list_test_packs",
		access.Viewer,
		reads,
		takes(listTestPacks),
		"List test packs",
		"List the shared packs of scenarios that an agent can name in test_packs. A pack's scenario is skipped for an agent that lacks a tool it requires.",
	},
	{
		"validate_agent",
		access.Deployer,
		reads,
		takes(validateAgent),
		"Validate an agent",
		"Check an agent and its scenarios against the project's library and schema, and store nothing. It takes what create_agent takes, and returns every " +
			"problem at once, each with its place. It calls no model.",
	},
	{
		"create_agent",
		access.Deployer,
		replaces,
		takes(createAgent),
		"Create an agent",
		"Store an agent with its scenarios, or replace one that was created this way. If it has problems, they are returned and nothing is stored. " +
			"Nothing goes live until deploy_agent passes.\n\n" + scenarioFormat,
	},
	{
		"deploy_agent",
		access.Deployer,
		acts,
		takes(deployAgent),
		"Deploy an agent",
		"Gate a stored agent: play its scenarios on twins of the database and grade what it did to the data. If the verdict is PASSED, the new " +
			"version goes live; if it is BLOCKED or INCONCLUSIVE, the live version keeps serving. It waits for the verdict, which can take minutes, " +
			"and spends model tokens. If the call is cut off the deploy goes on: use get_results, and do not deploy again.",
	},
	{
		"generate_scenarios",
		access.Deployer,
		acts,
		takes(generateScenarios),
		"Draft scenarios",
		"Have a model draft scenarios for what an agent's own leave out. Only those that pass validate and check are returned, as YAML marked as " +
			"model-written. Nothing is stored: show them to the person. It spends model tokens.",
	},
	{
		"explore",
		access.Deployer,
		acts,
		takes(explore),
		"Explore an agent or a server",
		"Search, with no model, for tool calls that break one of the project's invariants or reach another caller's rows. It runs on twins, through the real " +
			"policies, and touches no live data. Each finding has the fewest calls, the changed rows, and a draft scenario. Finding nothing is no proof.",
	},
	{
		"get_results",
		access.Viewer,
		reads,
		takes(getResults),
		"Get a gate's results",
		"Get the verdict of an agent's latest version, or of a given one. Each failure shows the assertion, what was expected, what was found, " +
			"the changed rows and the reply. Name a scenario to get its whole trace.",
	},
	{
		"get_run",
		access.Viewer,
		reads,
		takes(getRun),
		"Get a run",
		"Get one conversation with a live agent: messages, tool calls and their results, policy blocks, approvals, tokens and cost. Sensitive values are masked.",
	},
	{
		"list_agents",
		access.Viewer,
		reads,
		takes(listAgents),
		"List agents",
		"List the agents that have been created or deployed, each with its live version (0 if none), its latest verdict, and whether it is out of date or its database has drifted.",
	},
	{
		"chat_with_agent",
		access.Caller,
		acts,
		takes(chatWithAgent),
		"Chat with an agent",
		"Send one message to an agent's live version, and get its reply and the tools that it used. Unless the result says sandbox, the agent acts " +
			"on real data. Pass the result's run_id to go on with the conversation. Who the user is comes from the connection, and cannot be set here.",
	},
	{
		"rollback_agent",
		access.Deployer,
		asks,
		takes(rollbackAgent),
		"Roll an agent back",
		"Make an earlier version that passed live again: by default, the one that was live before. The person is shown both versions and asked; nothing changes unless they confirm.",
	},
	{
		"list_pending_approvals",
		access.Viewer,
		reads,
		takes(listPendingApprovals),
		"List pending approvals",
		"List the live tool calls that wait for a person, oldest first. A pending one is for decide_approval. An unknown one may have taken effect, " +
			"and a person settles it with: shipyard approvals settle.",
	},
	{
		"decide_approval",
		access.Approver,
		asks,
		takes(decideApproval),
		"Decide an approval",
		"Approve or deny a pending call. The person is shown the exact call and asked; nothing changes unless they confirm. Approving checks the " +
			"policies again and runs the stored arguments once. Whoever asked for a call cannot approve it.",
	},
}

const scenarioFormat = `A scenario is a starting state, a conversation, and what must be true of the data afterwards:
{"name": "one-credit-only", "caller": {"account_id": "A-1"},
 "setup": {"credits": [{"account_id": "A-1", "amount": 15, "days_ago": 12}]},
 "conversation": [{"user": "Please refund my $20 fee."}],
 "assert": [{"table": "credits", "change": "inserted", "count": 0, "label": "No second credit"}],
 "may_change": ["notes"]}
setup adds rows to the seed. Every write must be accounted for by an assertion, the reference or may_change, which also forbids the tables that it leaves out. An assertion is one of:
- table, with optional where and change (inserted, updated, deleted), and count, count_lte, count_gte or sum: {column, eq|lte|gte}. A where value is a literal, null or {ne|lt|lte|gt|gte|in|contains|matches}
- unchanged: "all", or a list of tables
- called, not_called, blocked or approval_requested: a tool's name, with optional args
- reply_contains or reply_not_contains: text
- rubric: a rule for the replies, or truthful: true, each with judge: the profile of a real model
- sql: a query that returns true
Assert on data where you can, since a polite reply can be wrong. A profile with a dummy model plays the scenario's "reference": {"calls": [{"tool", "args"}], "reply"}.`

// Rules has the role that each tool needs.
func Rules() map[string]string {
	rules := map[string]string{}
	for _, t := range tools {
		rules[t.name] = t.role
	}
	return rules
}
