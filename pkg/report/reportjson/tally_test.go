package reportjson

import (
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

func TestTheOffendingRowComesBeforeAnyNumberOfOthers(t *testing.T) {
	attempt := &gatev1.Attempt{Checks: []*gatev1.Check{{Tables: []string{"accounts"}}}, TotalChanges: 92, IgnoredChanges: 30}
	for range 30 {
		attempt.Changes = append(attempt.Changes,
			&twinv1.Change{Table: "log", Ignored: true}, &twinv1.Change{Table: "notes"}, &twinv1.Change{Table: "accounts"})
	}
	offender := &twinv1.Change{Table: "accounts", Offends: true}
	attempt.Changes = append(attempt.Changes, offender, &twinv1.Change{Table: "notes"})
	rows := RowsOf(attempt, 5)
	if len(rows.Shown) != 5 || rows.Shown[0] != offender || rows.Shown[4].GetTable() != "accounts" {
		t.Errorf("shown: %v", rows.Shown)
	}
	if rows.More != 57 || rows.Ignored != 30 {
		t.Errorf("%d more and %d ignored, want 57 and 30", rows.More, rows.Ignored)
	}
}
