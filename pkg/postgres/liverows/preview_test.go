package liverows

import (
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

func inserted(value string, at time.Time) *gatev1.Written {
	return &gatev1.Written{UnixMicros: at.UnixMicro(), Day: int32(at.Unix() / 86400), Changes: []*twinv1.Change{{
		Kind: twinv1.ChangeKind_CHANGE_KIND_INSERTED, Table: "t", Columns: []string{"v"},
		After: pgtext.ToRow([][]byte{[]byte(value)}),
	}}}
}

func TestWhatAnApprovalLeavesAside(t *testing.T) {
	asked := time.Date(2030, 5, 1, 12, 0, 0, 0, time.UTC)
	for name, tc := range map[string]struct {
		first, second, made string
		hours               time.Duration
		same                bool
	}{
		"an id":                         {"7", "8", "31", 0, true},
		"an amount":                     {"7", "7", "8", 0, false},
		"an id within JSON":             {`{"id": 7, "n": 5}`, `{"id": 8, "n": 5}`, `{"id": 10, "n": 5}`, 0, true},
		"an amount beside that id":      {`{"id": 7, "n": 5}`, `{"id": 8, "n": 5}`, `{"id": 10, "n": 50}`, 0, false},
		"a time that follows the clock": {"2030-05-01 12:00:00.1+00", "", "2030-05-01 15:00:02+00", 3, true},
		"a time that does not":          {"2030-05-01 12:00:00+00", "", "2030-05-01 13:00:00+00", 3, false},
		"a date after midnight":         {"2030-05-31", "", "2030-06-01", 13, true},
		"a date on the same day":        {"2030-05-31", "", "2030-06-01", 3, false},
		"a time of day after midnight":  {"12:00:00", "", "01:00:00", 13, true},
		"milliseconds since 1970":       {"1903867200000", "", "1903878000000", 3, true},
		"another large number":          {"1803867200000", "", "1803878000000", 3, false},
	} {
		t.Run(name, func(t *testing.T) {
			preview := inserted(tc.first, asked)
			if tc.second != "" {
				MarkGenerated(preview, inserted(tc.second, asked), "")
			}
			if got := Same(preview, inserted(tc.made, asked.Add(tc.hours*time.Hour)), nil); got != tc.same {
				t.Errorf("the same: %t, want %t", got, tc.same)
			}
		})
	}
}
