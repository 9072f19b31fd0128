package examples

import (
	"testing"
	"testing/fstest"
)

func TestCreditUnionIsRootedAtItsProject(t *testing.T) {
	if err := fstest.TestFS(CreditUnion, "shipyard.yaml", "agents/support-agent/agent.yaml"); err != nil {
		t.Fatal(err)
	}
}
