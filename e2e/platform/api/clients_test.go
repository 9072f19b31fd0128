package api

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// need skips the test unless a command works. In CI it fails.
func need(t *testing.T, command ...string) {
	t.Helper()
	err := exec.Command(command[0], command[1:]...).Run()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI needs %s: %v", command[0], err)
	}
	if err != nil {
		t.Skipf("skipped, because there is no usable %s: %v", command[0], err)
	}
}

func TestExampleClients(t *testing.T) {
	t.Parallel()
	s := harness.Up(t, harness.Model(t, obedient))
	s.Run(t, harness.Project(t, bank), "deploy", "teller").Want(t, 0)
	putAgent(restAs(t, s, harness.AdminToken), "greeter")
	putAgent(restAs(t, s, harness.AdminToken), "porter")
	api, folder := s.API(t, harness.AdminToken), filepath.Join(harness.Root, "examples/clients")

	for language, prepare := range map[string]func(*testing.T) []string{
		"go": func(t *testing.T) []string { return []string{buildExample(t, "clients/go")} },
		"python": func(t *testing.T) []string {
			need(t, "python3", "-c", "import sys; assert sys.version_info >= (3, 10)")
			return []string{"python3", filepath.Join(folder, "python/client.py")}
		},
		"typescript": func(t *testing.T) []string {
			need(t, "npm", "--version")
			dir := filepath.Join(folder, "typescript")
			if _, err := os.Stat(filepath.Join(dir, "node_modules/.package-lock.json")); err != nil {
				runIn(t, dir, "npm", "ci", "--no-audit", "--no-fund")
			}
			runIn(t, dir, "npm", "run", "build", "--", "--noCheck") // Types are make lint's job.
			return []string{"node", filepath.Join(dir, "dist/client.js")}
		},
	} {
		t.Run(language, func(t *testing.T) {
			command, caller := prepare(t), fmt.Sprintf(`{"id": %q}`, language)
			token := newToken(t, s, &registryv1.Token{Name: language, Roles: []string{"viewer", "caller"}, SpeaksForCallers: true})
			run := func(agent string) (string, error) {
				cmd := exec.Command(command[0], append(command[1:], agent, caller, "whoami {}", `credit {"amount": 5}`)...)
				cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "SHIPYARD_URL=" + s.URL, "SHIPYARD_TOKEN=" + token}
				output, err := cmd.CombinedOutput()
				return string(output), err
			}
			output, err := run("teller")
			runs := must(api.ListRuns(t.Context(), &registryv1.ListRunsRequest{CallerJson: caller}))(t).GetRuns()
			if err != nil || len(runs) != 1 || runs[0].GetTurns() != 2 {
				t.Fatalf("it ended with %v and left the runs %v\n%s", err, runs, output)
			}
			calls := must(api.ListApprovals(t.Context(), &registryv1.ListApprovalsRequest{}))(t).GetCalls()
			for _, want := range []string{
				"agent greeter v0\nagent porter v0\nagent teller v1\ntool whoami ok\nsaid Done.", `"` + language + `"`,
				"tool credit pending\n",
				"approval " + calls[len(calls)-1].GetId() + " credit\n",
			} {
				if !strings.Contains(output, want) {
					t.Errorf("the output lacks %q\n%s", want, output)
				}
			}
			if output, err := run("nobody"); err == nil || !strings.Contains(output, `no agent named "nobody"`) {
				t.Errorf("an unknown agent gave %v\n%s", err, output)
			}
		})
	}
}
