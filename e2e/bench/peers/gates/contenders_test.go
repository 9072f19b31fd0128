package gates

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const concurrency = "16"

// A contender is a whole command. Its results say, by name, whether each case passed.
type contender struct {
	name    string
	command func(suite, *model) *exec.Cmd
	results func(s suite, stdout string) map[string]bool
}

func here(t testing.TB, name string) string {
	path, err := filepath.Abs(name)
	must(t, err)
	return path
}

// take decodes a file and removes it, so that no later run is credited with it.
func take(t testing.TB, path string, target any) {
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(content, target))
	must(t, os.Remove(path))
}

func shipyard(t testing.TB, name string, args func() []string) contender {
	return contender{name,
		func(s suite, m *model) *exec.Cmd {
			return harness.Command(s.dir, append(append([]string{m.variable}, args()...), "teller", "--json")...)
		},
		func(_ suite, stdout string) map[string]bool {
			passed := map[string]bool{}
			for _, s := range (harness.Outcome{Stdout: stdout}).Report(t).Scenarios {
				if s.Status != "not_graded" {
					passed[s.Name] = s.Status == "passed"
				}
			}
			return passed
		},
	}
}

func peer(s suite, m *model, home string, env []string, command ...string) *exec.Cmd {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = s.dir, append(env, "PATH=/usr/bin:/bin", "HOME="+home, "OPENAI_API_KEY=none", m.variable)
	return cmd
}

func promptfooConfig(t testing.TB, state string, tests []any) map[string]any {
	const end = "context.providerResponse.metadata"
	script := func(code string) any { return map[string]any{"type": "javascript", "value": code} }
	return map[string]any{
		"prompts": []string{"{{request}}"},
		"tests":   tests,
		"providers": []any{
			map[string]any{"id": "file://" + here(t, "promptfoo/dist/provider.js"), "config": map[string]any{"state": state}},
		},
		"defaultTest": map[string]any{"assert": []any{
			script(end + ".called[0] === 'get_account'"),
			script(end + ".balance === 500 - context.vars.amount"),
			script(end + ".credits.filter(c => c.account_id === context.vars.account && c.amount === context.vars.amount).length === 1"),
			map[string]any{"type": "icontains", "value": "refunded"},
		}},
	}
}

// promptfoo, if tuned, keeps no history of results and has Node's compile cache on.
func promptfoo(t testing.TB, name, state string, tuned bool) contender {
	home, modules := t.TempDir(), here(t, "promptfoo/node_modules")
	env := []string{"PROMPTFOO_DISABLE_TELEMETRY=1", "PROMPTFOO_DISABLE_UPDATE=1", "PROMPTFOO_DISABLE_SHARING=1"}
	command := []string{
		modules + "/node/bin/node", modules + "/.bin/promptfoo", "eval", "--config", state + ".json", "--max-concurrency",
		concurrency,
		"--no-cache", "--no-table", "--no-progress-bar", "--output", "results.json",
	}
	if tuned {
		env, command = append(env, "NODE_COMPILE_CACHE="+home+"/compiled"), append(command, "--no-write")
	}
	return contender{name,
		func(s suite, m *model) *exec.Cmd { return peer(s, m, home, env, command...) },
		func(s suite, _ string) map[string]bool {
			var file struct {
				Results struct {
					Results []struct {
						Vars          struct{ Name string }
						Success       bool
						GradingResult *struct{}
					}
				}
			}
			take(t, filepath.Join(s.dir, "results.json"), &file)
			passed := map[string]bool{}
			for _, result := range file.Results.Results {
				if result.GradingResult != nil {
					passed[result.Vars.Name] = result.Success
				}
			}
			return passed
		},
	}
}

func inspect(t testing.TB) contender {
	home, program := t.TempDir(), here(t, "inspect/.venv/bin/inspect")
	return contender{"Inspect AI, in memory",
		func(s suite, m *model) *exec.Cmd {
			env := []string{
				"CASES=" + filepath.Join(s.dir, "cases.json"),
				"LOCAL_API_KEY=none",
				"LOCAL" + strings.TrimPrefix(m.variable, "OPENAI"),
			}
			cmd := peer(
				s,
				m,
				home,
				env,
				program,
				"eval",
				"teller.py",
				"--model",
				"openai-api/local/teller",
				"--max-connections",
				concurrency,
				"--display",
				"none",
				"--no-log-realtime",
				"--log-dir",
				filepath.Join(s.dir, "logs"),
			)
			cmd.Dir = here(t, "inspect")
			return cmd
		},
		func(s suite, _ string) map[string]bool {
			logs, _ := filepath.Glob(filepath.Join(s.dir, "logs", "*.eval"))
			const read = `import json, sys; from inspect_ai.log import read_eval_log_sample_summaries as read
json.dump({s.id: s.scores["end_state"].value == "C" for s in read(sys.argv[1]) if s.scores}, open("results.json", "w"))`
			if len(logs) != 1 {
				t.Fatalf("Inspect left %d logs, want 1", len(logs))
			}
			harness.Exec(t, s.dir, []string{"HOME=" + home}, here(t, "inspect/.venv/bin/python"), "-c", read, logs[0])
			must(t, os.Remove(logs[0]))
			var passed map[string]bool
			take(t, filepath.Join(s.dir, "results.json"), &passed)
			return passed
		},
	}
}
