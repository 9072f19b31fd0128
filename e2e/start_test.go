package e2e

import (
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// If this fails, GODEBUG=inittrace=1 shows which package has begun to allocate much before main.
func TestACommandStartsWithoutCollectingGarbage(t *testing.T) {
	t.Parallel()
	collects := func(gogc string) bool {
		return strings.Contains(harness.Run(t, t.TempDir(), "GODEBUG=gctrace=1", "GOGC="+gogc, "--version").Stderr, "gc 1 @")
	}
	if collects("") {
		t.Error("garbage was collected")
	}
	if !collects("10") {
		t.Error("GOGC was not obeyed")
	}
}
