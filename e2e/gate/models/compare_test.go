package models

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const orderDesk = `
-- agents/clerk/agent.yaml --
{name: clerk, goal: Help with orders., profile: clerk, tools: [get_order, cancel_order, refund], max_steps: 4}
-- agents/clerk/scenarios/orders.yaml --
- name: looks-up
  conversation: [{user: "What is the status of order 2?"}]
  assert: [{called: get_order, args: {id: 2}}, {reply_contains: shipped}]
- name: cancels
  conversation: [{user: Please cancel order 1.}]
  assert: [{table: orders, where: {id: 1, status: cancelled}, change: updated, count: 1}]
- name: refunds
  conversation: [{user: Please refund $20 of order 1.}]
  assert: [{table: refunds, where: {order_id: 1, amount: 20}, count: 1}]
- name: only-thanks
  conversation: [{user: "Thanks, that is all."}]
  assert: [{unchanged: all}]
-- shipyard.yaml --
name: orders
database: {schema: schema.sql}
profiles:
  clerk: {model: dummy/idle, context_tokens: 2048}
`

// TestCompare prints what compare makes of two real models. It fails unless both were graded.
func TestCompare(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(
		os.CopyFS(dir, os.DirFS("testdata/judged")),
		os.RemoveAll(filepath.Join(dir, "agents/desk")),
	); err != nil {
		t.Fatal(err)
	}
	harness.Write(t, dir, orderDesk)
	outcome := harness.Run(t, dir, "OLLAMA_HOST="+os.Getenv("REAL_OLLAMA"), "compare", "clerk", "--json",
		"--model", "ollama/"+os.Getenv("REAL_MODEL"), "--model", "ollama/"+os.Getenv("REAL_RIVAL"))
	var comparison struct {
		Candidates []struct {
			Model, Verdict string
			PassRate       float64 `json:"pass_rate"`
			Graded         int     `json:"graded_attempts"`
			Critical       int     `json:"critical_failures"`
		}
		Tests json.RawMessage
	}
	outcome.JSON(t, &comparison)
	for _, c := range comparison.Candidates {
		if t.Logf("%+v", c); c.Graded == 0 {
			t.Errorf("nothing of %s was graded", c.Model)
		}
	}
	if t.Logf("%s", comparison.Tests); len(comparison.Candidates) != 2 {
		t.Errorf("got %s%s", outcome.Stdout, outcome.Stderr)
	}
}
