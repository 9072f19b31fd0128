package manual

// A page says what its commands take for granted. Each starts in the example project, with no server.
type page struct {
	// before is shell that does what the page's prose asks for.
	before string
	// fill has pairs of a placeholder and its value.
	fill []string
	// says lists what the commands must print.
	says []string
	// saves is for a page whose blocks begin with the name of the file that they are to be saved as.
	saves bool
}

const (
	up       = "serve shipyard up\n"
	inClone  = `cd "$CLONE"`
	deployed = up + "shipyard deploy support-agent\n"
	desk     = "mkdir -p servers; echo '{name: desk, tools: [builtin.calculate]}' >servers/desk.yaml\n"
)

var pages = map[string]page{
	"README.md": {says: []string{"assistant v1 is LIVE", "Wrote the bundle"}},
	"docs/start/tutorial.md": {
		before: inClone,
		saves:  true,
		says: []string{
			`inserted refunds (id="2", ticket_id="2", amount="40.00"), by call 1, refund_ticket`, "BLOCKED: 1 passed, 1 failed",
			"(policy refund-once blocked refund_ticket)", "clerk v1 is LIVE, on a sandbox",
		},
	},
	"docs/guides/ci.md": {
		saves: true,
		fill:  []string{"pytest test_", `"$CLONE"/e2e/platform/manual/python/.venv/bin/pytest -v test_`},
		says:  []string{"test_verdict PASSED", "test_scenario[refunds-a-late-fee] PASSED"},
	},
	"docs/guides/existing-agent.md": {
		saves: true,
		says:  []string{"PASSED: 1 passed"},
	},
	"docs/guides/existing-mcp-server.md": {before: inClone, saves: true, says: []string{"FOUND No ticket is refunded twice"}},
	"docs/guides/supabase.md": {
		before: "mkdir ../notes; cd ../notes",
		saves:  true,
		says:   []string{"PASSED", "Call Ben"},
	},
	"docs/reference/api.md": {
		before: up,
		fill:   []string{"GATE_ID", `$(shipyard versions support-agent --json | sed -n 's/.*"gate_id": "\(.*\)".*/\1/p')`},
		says:   []string{"VERDICT_PASSED", "run_id"},
	},
	"docs/reference/audit.md": {before: deployed, says: []string{"version."}},
	"docs/reference/comparing.md": {
		before: deployed + "shipyard deploy support-agent\n" +
			"git init -qb main; git add .; git -c user.name=t -c user.email=t@mail.test commit -qm One\n" +
			"shipyard gate support-agent --model ollama/down --only '*late*' || test $? = 3",
		fill: []string{"ollama/llama3.2", "dummy/idle", "--resume", "--resume --model ollama/down --only '*late*' || test $? = 3"},
		says: []string{"that passed is dummy/reference", "main and working folder did equally well", "that passed is v1"},
	},
	"docs/reference/fixtures.md": {says: []string{"2 rows of 2 tables"}},
	"docs/reference/mcp.md":      {before: up},
	"docs/reference/operations.md": {
		before: deployed,
		fill:   []string{"shipyard restore", "SHIPYARD_HOME=$HOME/new shipyard restore"},
	},
	"docs/reference/platform.md": {
		before: `printf -- '%s\n' "$SIGNING_KEY" >../ci.pem; export SHIPYARD_TRUSTED_KEY=$(SHIPYARD_SIGNING_KEY=../ci.pem shipyard key)`,
		fill:   []string{"ci.pem", "../../ci.pem", "shipyard chat", "echo Hello | shipyard chat"},
		says:   []string{"support-agent v2 is LIVE"},
	},
	"docs/reference/serving.md": {
		before: desk + "shipyard export desk --out bundle",
		fill:   []string{"TOKEN=…", "TOKEN=a-token-of-some-length"},
	},
	"docs/reference/shipping.md": {before: desk, says: []string{"claude mcp add"}},
}

// everywhere fills in what a reader would. No model is needed, and no port is fixed.
var everywhere = []string{
	"postgres://…", `"$SOME_DATABASE"`, "ollama/qwen3", "dummy/reference", "ollama/MODEL", "dummy/reference",
	"http://127.0.0.1:18280", "$SERVED_AT", "--listen 127.0.0.1:18282", "--listen 127.0.0.1:0", "~/.shipyard",
	"$SHIPYARD_HOME",
}

// elsewhere has, by a part of their text, the commands that are not run here, and what does run them.
var elsewhere = map[string]string{
	"make ":                     "the targets are only checked to exist",
	"go test ":                  "they are tests themselves",
	"unshare ":                  "it is a benchmark",
	"apt-get ":                  "it fetches a benchmark's data",
	"go install ":               "make test-install",
	"tar -x":                    "make test-install",
	"kube":                      "make test-kubernetes, for the manifests",
	"--runtime --push":          "it needs an image registry",
	"docker ":                   "make test-docker",
	"shipyard run ":             "make test-docker",
	"./examples/audit-consumer": "e2e/platform/api",
	"/status/calls/":            "e2e/ship/serve",
	".venv/bin/pip":             "make test-agents",
	"gate by-api":               "make test-agents",
	"code_digest":               "e2e/gate/external",
}
