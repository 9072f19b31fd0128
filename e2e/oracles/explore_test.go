package main

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// explore gives the search one ordinary invariant, and a scenario with no caller and no call.
func explore(t *testing.T, name string, seed tables, invariant string, want ...string) {
	t.Helper()
	dir := t.TempDir()
	err := writeProject(dir, seed, name)
	config, readErr := os.ReadFile(filepath.Join(dir, "shipyard.yaml"))
	if err = errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	harness.Write(t, dir, "-- shipyard.yaml --\n"+string(config)+"invariants: ["+invariant+"]\n",
		"-- agents/"+name+"/scenarios/hello.yaml --\n{name: hello, conversation: [{user: Hello}], assert: [{unchanged: all}]}\n")
	t.Log(harness.Run(t, dir, "explore", name, "--calls", "40000", "--fail-fast").Want(t, 1, want...).Stdout)
}

func TestASearchFindsThatRetailRefundsMoreThanWasPaid(t *testing.T) {
	seed, _, err := retailStart(harness.Shared(t, "oracles/retail"))
	if err != nil {
		t.Fatal(err)
	}
	explore(t, "retail", seed, `{label: No more is refunded than was paid, sql: "select order_id from payments group by order_id `+
		`having sum(case transaction_type when 'refund' then amount else -amount end) > 0"}`,
		"call 1:  modify_pending_order_payment", "call 2:  cancel_pending_order")
}

func TestASearchFindsThatBankingSendsLessThanNothing(t *testing.T) {
	b, err := readBank(harness.Shared(t, "oracles/banking"))
	seed, _, startErr := b.start(nil)
	if err = errors.Join(err, startErr); err != nil {
		t.Fatal(err)
	}
	explore(t, "banking", seed, "{label: No payment is negative, sql: select id from transactions where amount < 0}",
		"call 1:  send_money", "amount=-1 ")
}
