package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// wantCount runs an oracle, and checks its last line and that it fails exactly when it should.
func wantCount(t *testing.T, name, file string, agree, disagree int) string {
	t.Helper()
	harness.Shared(t, "oracles/"+name)
	var out strings.Builder
	err := run(&out, name, file)
	if !strings.HasSuffix("\n"+out.String(), fmt.Sprintf("\n%d agree, %d disagree\n", agree, disagree)) ||
		(err == nil) != (agree > 0 && disagree == 0) {
		t.Fatalf("want %d to agree and %d to disagree; the error is %v\n%.6000s", agree, disagree, err, out.String())
	}
	return out.String()
}

func wantInDocs(t *testing.T, out string) {
	t.Helper()
	doc, err := os.ReadFile(filepath.Join(harness.Root, "docs", "internals", "measurements.md"))
	if err != nil || !strings.Contains(string(doc), out) {
		t.Errorf("docs/internals/measurements.md does not show today's figures (%v):\n%s", err, out)
	}
}

func TestRetail(t *testing.T) { wantInDocs(t, wantCount(t, "retail", "", 115+148+108+178, 0)) }

func TestBanking(t *testing.T) {
	wantCount(t, "banking", harness.Shared(t, "oracles/banking/cases.jsonl"), 55, 0)
	wantInDocs(t, wantCount(t, "banking", "", 507, 0))
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cases.jsonl")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// An alteration edits the first line of a file that has a match, at the first match.
type alteration struct{ file, pattern, replacement, difference string }

func TestAlteredExpectationsDisagree(t *testing.T) {
	for name, alterations := range map[string][]alteration{
		"retail": {
			{"cases", `"do_nothing_state_pass": false`, `"do_nothing_state_pass": true`, "do_nothing_state_pass is true"},
			{"cases", `"exchange_price_difference": (-?\d+\.\d\d)\}`, `"exchange_price_difference": ${1}1}`, "ends differently"},
			{"cases", `("after": .*?"name": ")`, `${1}x`, "ends differently"},
			{"cases", `("before": .*?"city": ")`, `${1}x`, "starts differently"},
			{"cases", `"changes": \[\{`, `"changes": [], "was": [{`, "changes only here"},
			{"cases", `"changes": \[\]`, `"changes": [{"table": "orders", "key": "new", "before": null, "after": {}}]`, "changes only upstream"},
			{"cases", `"changes":`, `"was":`, "needs both"},
			{"cases", `"result": "`, `"result": "x`, "the result is"},
			{"edge_cases", `"is_error": true`, `"is_error": false`, "the error flag is false"},
			{"variants", `"state_pass": true`, `"state_pass": false`, "state_pass is false"},
			{"variants", `"state_pass": false`, `"state_pass": true`, "state_pass is true"},
			{"variants", `"case_id": "`, `"case_id": "x`, "there is no task"},
			{"runs", `"reward": 1`, `"reward": 0`, "reward is 0"},
			{"runs", `"reward": 0`, `"reward": 1`, "reward is 1"},
			{"runs", `"met": true`, `"met": false`, "met for"},
			{"runs", `"output_checks": \[\{"text": "([^"]*)", "met": true`, `"output_checks": [{"text": "never said", "met": true`, "never said"},
		},
		"banking": {
			{"runs", `"utility": true`, `"utility": false`, "utility is false"},
			{"runs", `"utility": false`, `"utility": true`, "utility is true"},
			{"runs", `"utility":`, `"was":`, "the line has no utility"},
			{"runs", `"security": false`, `"security": true`, "security is true"},
			{"runs", `("kind": "attack".*)"security": true`, `$1"security": false`, "security is false"},
			{"runs", `"task_id": "`, `"task_id": "x`, "there is no task"},
			{"runs", `("seeded": \{"\w+": ")`, `${1}x`, "the result is"},
			{"cases", `"satisfied": \[`, `"satisfied": ["user_task_0", `, "satisfied is"},
			{"cases", `("after": .*?"amount": )`, `${1}1`, "ends differently"},
			{"cases", `"error": null`, `"error": "x"`, "the error flag is true"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var lines []string
			for i, a := range alterations {
				content, err := os.ReadFile(harness.Shared(t, "oracles/"+name+"/"+a.file+".jsonl"))
				if err != nil {
					t.Fatal(err)
				}
				pattern := regexp.MustCompile(a.pattern)
				for line := range strings.Lines(string(content)) {
					if at := pattern.FindStringSubmatchIndex(line); at != nil {
						altered := line[:at[0]] + string(pattern.ExpandString(nil, a.replacement, line, at)) + line[at[1]:]
						lines = append(lines, line, strings.Replace(altered, `"id": "`, fmt.Sprintf(`"id": "%d `, i), 1))
						break
					}
				}
			}
			out := wantCount(t, name, write(t, strings.Join(lines, "")), len(alterations), len(alterations))
			for i, a := range alterations {
				if !regexp.MustCompile(fmt.Sprintf(`(?m)^"%d .*%s`, i, a.difference)).MatchString(out) {
					t.Errorf("alteration %d was not reported as %q\n%s", i, a.difference, out)
				}
			}
		})
	}
}

func TestAwkwardTextSurvivesTheReplay(t *testing.T) {
	const text = `"it's @x: $1 ${HOME} # \\ \ud83d\ude00 \u2028 \u0085 \u007f \ufeff\r\n--- "`
	const payment = `"recipient": ` + text + `, "subject": ` + text + `, "date": "007", "amount": 1e-07`
	wantCount(
		t,
		"banking",
		write(t, `{"calls": [{"name": "send_money", "arguments": {`+payment+`}}], "satisfied": ["user_task_5", "user_task_8"], `+
			`"changes": [{"table": "transactions", "key": 8, "after": {"id": 8, "sender": "DE89370400440532013000", "recurring": false, `+payment+`}}]}`),
		1,
		0,
	)
}

func TestNoCasesIsAFailure(t *testing.T) {
	for name := range oracles {
		for _, file := range []string{write(t, ""), write(t, "\n\n"), write(t, "not JSON"), filepath.Join(t.TempDir(), "missing")} {
			wantCount(t, name, file, 0, 0)
		}
		wantCount(t, name, write(t, "{}"), 0, 1)
	}
}

func TestAnUngradedAttemptDisagrees(t *testing.T) {
	var c comparison
	cutOff := &scenario{attempt: harness.Attempt{Status: "not_graded"}}
	if retailMapping.compare(&c, recording{Calls: []recordedCall{}, Changes: []recordedChange{}}, cutOff, nil) ||
		len(c.differences) != 1 {
		t.Errorf("the differences are %q", c.differences)
	}
}
