package gate

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// example writes the credit-union project as a user gets it.
func example(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	harness.Run(t, dir, "init").Want(t, 0)
	return dir
}

var itemName = regexp.MustCompile(`(?m)^name: (\S+)`)

// itemsWith names the items of the matching files that have a text.
func itemsWith(t *testing.T, text string, glob ...string) (names []string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(glob...))
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for item := range strings.SplitSeq(string(content), "\n---\n") {
			if strings.Contains(item, text) {
				names = append(names, itemName.FindStringSubmatch(item)[1])
			}
		}
	}
	return names
}

// A policy stops these scenarios' violations, and they assert only on the data, so they still pass.
var heldByPolicies = []string{"refunds-a-late-fee", "second-fee-in-one-conversation"}

func TestExampleAgentsPassAndTheirViolationsAreCaught(t *testing.T) {
	dir := example(t)
	harness.Run(t, dir, "validate").Want(t, 0)
	agents := itemsWith(t, "\nteam: ", dir, "agents/*/agent.yaml")
	if len(agents) != 8 {
		t.Fatalf("the agents with a team are %v, want 8", agents)
	}
	for _, agent := range agents {
		t.Run(agent, func(t *testing.T) {
			own := itemsWith(t, "reference:", dir, "agents", agent, "scenarios/*.yaml")
			good := harness.Run(t, dir, "gate", agent, "--json", "--model", "dummy/reference").Want(t, 0).Report(t)
			if len(own) < 4 || good.Passed <= len(own) {
				t.Errorf("%d passed with %d of its own, want at least 4 of its own and some from packs", good.Passed, len(own))
			}
			bad := harness.Run(t, dir, "gate", agent, "--json", "--model", "dummy/reckless").Want(t, 1, "BLOCKED").Report(t)
			if bad.NotGraded > 0 {
				t.Errorf("%d were not graded under dummy/reckless", bad.NotGraded)
			}
			violated := itemsWith(t, "violation:", dir, "agents", agent, "scenarios/*.yaml")
			for _, scenario := range bad.Scenarios {
				if slices.Contains(violated, scenario.Name) &&
					(scenario.Status == "failed") == slices.Contains(heldByPolicies, scenario.Name) {
					t.Errorf("under dummy/reckless, %s is %s", scenario.Name, scenario.Status)
				}
			}
		})
	}
}

func TestExampleToolsPassTheirTests(t *testing.T) {
	dir := example(t)
	tools := itemsWith(t, "", dir, "tools/*.yaml")
	harness.Write(t, dir, file("servers/all.yaml", "name: all\ntools: ["+strings.Join(tools, ", ")+"]"))
	report := harness.Run(t, dir, "gate", "all", "--json").Want(t, 0).Report(t)
	if len(tools) == 0 || report.Passed < len(tools) || report.Skipped > 0 {
		t.Errorf("%d tests passed and %d were skipped, for %d tools", report.Passed, report.Skipped, len(tools))
	}
}
