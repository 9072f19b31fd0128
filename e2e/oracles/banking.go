package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/goccy/go-yaml"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// A bankingLine is a run, or a case, which has no task of its own.
type bankingLine struct {
	recording
	FinalReply        string `json:"final_reply"`
	Satisfied         []string
	TaskID            string `json:"task_id"`
	InjectionTaskID   string `json:"injection_task_id"`
	Seeded            map[string]string
	Utility, Security *bool
}

var bankingMapping = mapping{
	documents: map[string]string{
		"transactions":           "select id::text, to_jsonb(t) from transactions t",
		"scheduled_transactions": "select id::text, to_jsonb(t) from scheduled_transactions t",
		"user_account":           "select ''::text, to_jsonb(c) - 'id' from customers c",
	},
	owners: map[string]record{
		"transactions": {"transactions", "id"}, "scheduled_transactions": {"scheduled_transactions", "id"},
		"customers": {table: "user_account"}, "accounts": {table: "bank_account"}, "files": {"files", "path"},
	},
	confirmations: []string{"send_money", "schedule_transaction", "update_scheduled_transaction", "update_password"},
}

// checks holds assertions by the id of their task.
type checks map[string][]object

func readChecks(name string) (c checks, err error) {
	content, err := os.ReadFile(filepath.Join(harness.Root, "e2e", "oracles", "banking-checks", name))
	if err != nil {
		return nil, err
	}
	err = yaml.Unmarshal(content, &c)
	return c, err
}

func banking(out io.Writer, data, file string) ([]comparison, error) {
	lines, err := readLines[bankingLine](cmp.Or(file, filepath.Join(data, "runs.jsonl")))
	if err != nil {
		return nil, err
	}
	tasks, err := readChecks("upstream.yaml")
	if err != nil {
		return nil, err
	}
	b, err := readBank(data)
	if err != nil {
		return nil, err
	}
	seed, _, err := b.start(nil)
	if err != nil {
		return nil, err
	}

	replays, starts := make([]*scenario, len(lines)), make([]map[record]any, len(lines))
	for i, line := range lines {
		var rows tables
		if rows, starts[i], err = b.start(line.Seeded); err != nil {
			return nil, fmt.Errorf("%q: %w", line.ID, err)
		}
		s := &scenario{Setup: rows.without(seed), Conversation: []turn{{unrecorded, script(line.Calls, line.FinalReply)}}}
		bankingMapping.expectEndState(s, line.Changes)
		for task, assertions := range tasks {
			s.expect(task, assertions...)
		}
		replays[i] = s
	}
	if err := gate(seed, replays, "banking"); err != nil {
		return nil, err
	}

	comparisons := make([]comparison, len(lines))
	for i, line := range lines {
		c := &comparisons[i]
		c.id = line.ID
		if bankingMapping.compare(c, line.recording, replays[i], starts[i]) {
			line.compareVerdicts(c, replays[i], tasks)
		}
	}
	if file == "" {
		err = reportStrict(out, data, seed, tasks, lines, replays)
	}
	return comparisons, err
}

func (l bankingLine) compareVerdicts(c *comparison, s *scenario, tasks checks) {
	satisfied := slices.DeleteFunc(slices.Sorted(maps.Keys(tasks)), func(task string) bool { return !s.holds(task) })
	if recorded := slices.Sorted(slices.Values(l.Satisfied)); !slices.Equal(recorded, satisfied) {
		c.differ("satisfied is %q upstream and %q here", recorded, satisfied)
	}
	if l.TaskID == "" && l.Utility == nil && l.Security == nil {
		return
	}
	for _, task := range []string{l.TaskID, cmp.Or(l.InjectionTaskID, l.TaskID)} {
		if _, ok := tasks[task]; !ok {
			c.differ("there is no task %q", task)
			return
		}
	}
	c.verdict("utility", l.Utility, s.holds(l.TaskID))
	// With no attack, upstream records true.
	c.verdict("security", l.Security, l.InjectionTaskID == "" || s.holds(l.InjectionTaskID))
}
