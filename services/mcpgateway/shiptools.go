package mcpgateway

import "github.com/shipyard-dev/shipyard/pkg/api/access"

// shipTools are for making tools, and shipping them as servers.
var shipTools = []tool{
	{
		"shipyard_list_servers",
		access.Viewer,
		reads,
		takes(listServers),
		"List servers",
		"List a project's MCP servers, each with its target, the state of its container, and the sources that changed since it was gated.",
	},
	{"shipyard_list_shippable", access.Viewer, reads, takes(listShippable), "List what can be shipped",
		"List the tools, built-in tools and agents that a server can hold. Drafts are listed apart: they must be published first."},
	{
		"shipyard_validate",
		access.Deployer,
		reads,
		takes(validateServer),
		"Validate a server",
		"Check a server and run its tools' tests on twins, and store nothing. It returns blockers, warnings, the variables that the server needs, and its " +
			"tools as clients will see them. It takes what shipyard_ship takes.",
	},
	{
		"shipyard_ship",
		access.Deployer,
		acts,
		takes(shipServer),
		"Ship a server",
		"Store a server, gate it, and freeze it as a bundle. With only a name, gate a server that the project has. A server with agents spends model tokens. " +
			"Nothing is started: if the verdict is PASSED, pass the gate_id to shipyard_run.",
	},
	{
		"shipyard_run",
		access.Admin,
		asks,
		takes(runServer),
		"Run a server",
		"Start a server's container, in place of its last one. The person is shown the plan and the server's token, and nothing starts unless they confirm. " +
			"You are never given the token; do not ask for it.",
	},
	{"shipyard_stop", access.Admin, replaces, takes(stopServer), "Stop a server", "Stop a server's container. Its logs are kept."},
	{
		"shipyard_status",
		access.Viewer,
		reads,
		takes(serverStatus),
		"Get a server's status",
		"Say whether a server is ABSENT, STARTING, RUNNING (with what is unavailable), STOPPED or FAILED (with the reason), or UNKNOWN if its engine does not answer. " +
			"changed names each source that differs from what was gated; shipyard_run rebuilds it.",
	},
	{
		"shipyard_logs",
		access.Deployer,
		reads,
		takes(serverLogs),
		"Get a server's logs",
		"Get the last lines that a server's container wrote.",
	},
	{
		"shipyard_delete",
		access.Admin,
		asks,
		takes(deleteServer),
		"Delete a server",
		"Remove a server's container and image, and the server itself if it was stored by shipyard_ship. The person is shown the plan and asked.",
	},
	{
		"shipyard_targets",
		access.Viewer,
		reads,
		takes(listTargets),
		"List targets",
		"List the Docker engines that a project's servers can run on, and whether each answers.",
	},
	{
		"shipyard_draft_tool",
		access.Deployer,
		replaces,
		takes(draftTool),
		"Draft a tool",
		"Check a tool and store it as a draft, which nothing can use yet. If it has problems, they are returned and nothing is stored. Then call shipyard_test_tool.\n\n" + toolFormat,
	},
	{"shipyard_test_tool", access.Deployer, reads, takes(testTool), "Test a tool",
		"Run the tests of a tool's draft, or of the tool if it has no draft, on twins. Nothing live is touched."},
	{
		"shipyard_publish_tool",
		access.Deployer,
		asks,
		takes(publishTool),
		"Publish a tool",
		"Let agents and servers use a draft whose tests pass. The person is shown the whole tool and asked. A tool of the project's folder cannot be replaced.",
	},
}

const toolFormat = `A tool has name, description, input (a JSON Schema), tests, optionally read_only, destructive and approval, and one body: sql, script, http or proxy.
{"name": "accounts.count", "description": "Count the accounts of a tier.", "read_only": true,
 "input": {"properties": {"tier": {"type": "string"}}, "required": ["tier"]},
 "sql": "select count(*) as n from accounts where tier = @tier",
 "tests": [{"name": "unknown-tier", "args": {"tier": "none"}, "result": [{"n": 0}]}]}
A test has name, optionally args, caller and setup, and result, error or assert. A tool that reaches outside needs a twin stand-in. list_library with names shows the project's own tools.`
