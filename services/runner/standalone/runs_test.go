package standalone

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

func TestRunsForgetOnlyWhatHasLeftTheWindow(t *testing.T) {
	all := &runs{window: time.Hour, keepHistory: true}
	windowed, _ := all.open("", "A")
	named, _ := all.open("token a", "A")
	for _, r := range []*run{windowed, named} {
		all.record(r, &gatev1.CallStep{Tool: "t", Outcome: gatev1.Outcome_OUTCOME_OK}, true)
		all.record(r, &gatev1.CallStep{Tool: "t", Outcome: gatev1.Outcome_OUTCOME_BLOCKED}, true)
		all.close(r)
	}
	want := func(r *run, count, calls int) {
		t.Helper()
		if counts, history, err := all.recall(r, true); err != nil || counts["t"] != count || len(history) != calls {
			t.Errorf("%v, %d calls, %v", counts, len(history), err)
		}
	}
	all.sweep(time.Now().Add(59 * time.Minute))
	want(windowed, 1, 2)
	all.sweep(time.Now().Add(61 * time.Minute))
	want(windowed, 0, 0)
	want(named, 1, 2)
	if all.end("token a"); all.size != 0 || len(all.byName) != 0 {
		t.Errorf("%d bytes of %d runs are left", all.size, len(all.byName))
	}
}

func TestAFullMemoryRefusesCallsAndLiftsNoLimit(t *testing.T) {
	all := &runs{window: time.Hour, keepHistory: true}
	large := &gatev1.CallStep{Tool: "t", Outcome: gatev1.Outcome_OUTCOME_OK, Result: strings.Repeat("x", 1<<20)}
	long, _ := all.open("token long", "")
	for range 5 {
		all.record(long, large, true)
	}
	if _, _, err := all.recall(long, true); !errors.Is(err, errLongRun) {
		t.Errorf("a history with a gap was given out: %v", err)
	}
	if counts, _, err := all.recall(long, false); err != nil || counts["t"] != 5 {
		t.Errorf("%v, %v", counts, err)
	}
	for i := range 200 {
		r, err := all.open(strconv.Itoa(i), "")
		if errors.Is(err, errRunsFull) {
			return
		}
		all.record(r, large, true)
	}
	t.Errorf("runs hold %d bytes", all.size)
}
