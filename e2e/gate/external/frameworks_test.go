package external

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestFrameworks(t *testing.T) {
	if os.Getenv("SHIPYARD_TEST_AGENTS") == "" {
		t.Skip("skipped, because only make test-agents installs the frameworks")
	}
	python, examples := filepath.Join(harness.Root, ".cache/python-agents/bin/python"),
		filepath.Join(harness.Root, "examples/agents")
	for script, program := range map[string]string{"python/with_openai_agents.py": python, "python/with_pydantic_ai.py": python, "typescript/dist/agent.js": "node"} {
		t.Run(filepath.Base(script), func(t *testing.T) {
			t.Parallel()
			model := harness.Model(t, func(chat harness.Chat) harness.Answer {
				if strings.Contains(chat.Last("tool"), "amount") {
					return harness.Answer{Text: "Done."}
				}
				return harness.Answer{Tool: "credits.add", Args: `{"amount": 5}`}
			})
			dir := project(t, fmt.Sprintf("command: [%q, %q]", program, filepath.Join(examples, script)))
			harness.Run(t, dir, model, "gate", "clerk", "--json").Want(t, 0, `"input_tokens": 200`)
		})
	}
}
