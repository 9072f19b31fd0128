// Package explore tests the search for holes, ownership, and scenarios of several callers.
package explore

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// A hole is a project in testdata. Its lines that begin with -| make the hole, and those with +| mend it.
type hole struct {
	name, archive string
	// rule is what the hole breaks, and calls the fewest that do so.
	rule  string
	calls int
}

var (
	header   = regexp.MustCompile(`(?m)^rule: (.*)\ncalls: (\d+)$`)
	toolName = regexp.MustCompile(`(?m)^name: (\w+)\ndescription`)
)

func holes(t testing.TB) (all []hole) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(harness.Root, "e2e/gate/explore/testdata/*/*.txtar"))
	if err != nil || len(paths) < 20 {
		t.Fatalf("there are %d projects: %v", len(paths), err)
	}
	for _, path := range paths {
		archive := read(t, path)
		match := header.FindStringSubmatch(archive)
		calls, _ := strconv.Atoi(match[2])
		name := filepath.Base(filepath.Dir(path)) + "/" + strings.TrimSuffix(filepath.Base(path), ".txtar")
		all = append(all, hole{name, archive, match[1], calls})
	}
	return all
}

// The scenarios give the search two callers, and no call.
const plainAgent = `
-- agents/helper/scenarios/hello.yaml --
- {name: first, caller: {customer_id: 1}, conversation: [{user: Hello}], assert: [{unchanged: all}], reference: {reply: Hello.}}
- {name: second, caller: {customer_id: 2}, conversation: [{user: Hello}], assert: [{unchanged: all}], reference: {reply: Hello.}}
-- agents/helper/agent.yaml --
name: helper
goal: Help customers.
profile: default
`

func (h hole) files(mended bool) string {
	keep, drop := "-|", "+|"
	if mended {
		keep, drop = drop, keep
	}
	var text strings.Builder
	for line := range strings.Lines(h.archive) {
		if !strings.HasPrefix(line, drop) {
			text.WriteString(strings.TrimPrefix(line, keep))
		}
	}
	var tools []string
	for _, match := range toolName.FindAllStringSubmatch(h.archive, -1) {
		tools = append(tools, match[1])
	}
	return text.String() + plainAgent + "tools: [" + strings.Join(tools, ", ") + "]\n"
}

type exploration struct {
	Calls    int
	SearchMS int `json:"search_ms"`
	Findings []struct {
		Invariant, File, Draft string
		Conversations          []struct {
			Caller json.RawMessage
			Calls  []struct {
				Tool string
				Args json.RawMessage
			}
		}
	}
	Exposure []struct {
		Label             string
		One               json.Number `json:"most_in_one_conversation"`
		MoreCalls         bool        `json:"more_calls_raise_it"`
		MoreConversations bool        `json:"more_conversations_raise_it"`
	}
	NeverSucceeded []struct{ Tool string } `json:"never_succeeded"`
	NeverFired     []string                `json:"never_fired"`
}

func search(t testing.TB, dir string, code int, args ...string) (found exploration) {
	t.Helper()
	harness.Run(t, dir, append([]string{"explore", "--json"}, args...)...).Want(t, code).JSON(t, &found)
	return found
}

func read(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// Each hole is found and shrunk, its draft fails, and the same draft passes once the hole is mended.
func TestHiddenHoles(t *testing.T) {
	for _, h := range holes(t) {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			dir := harness.Project(t, h.files(false))
			found := search(t, dir, 1, "helper", "--calls", "40000", "--fail-fast")
			finding, calls := found.Findings[0], 0
			for _, conversation := range finding.Conversations {
				calls += len(conversation.Calls)
			}
			if t.Logf("found after %d calls", found.Calls); finding.Invariant != h.rule || calls > h.calls {
				t.Errorf("want %q in %d calls, and got:\n%s", h.rule, h.calls, finding.Draft)
			}
			draft := "-- agents/helper/scenarios/found.yaml --\n" + read(t, dir, finding.File)
			harness.Write(t, dir, draft)
			harness.Run(t, dir, "gate", "helper").Want(t, 1, "2 passed, 1 failed", h.rule)

			mended := h.files(true) + "gate: {explore: 500}\n"
			harness.Run(t, harness.Project(t, mended, draft), "gate", "helper").Want(t, 0, "a search of 500 calls")
		})
	}
}
