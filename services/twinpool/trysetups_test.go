package twinpool_test

import (
	"fmt"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

func TestEachSetupIsTriedByItself(t *testing.T) {
	t.Parallel()
	const schema = `create table parents (id serial primary key);
		create table children (parent integer references parents deferrable)`
	kinds := [][]string{
		// This works only if no earlier setup has left a row or moved the sequence.
		{"insert into parents default values", "insert into children values (1)", "select 1 / (2 - count(*)) from parents"},
		{"insert into parents default values", "select 1 / 0"},
		{"insert into children values (1)"},
	}
	var setups []*twinv1.Setup
	var want []string
	for i := range 100 {
		kind, setup := map[int]int{0: 1, 31: 2, 32: 1, 70: 2, 99: 2}[i], &twinv1.Setup{}
		for _, sql := range kinds[kind] {
			setup.Statements = append(setup.Statements, &twinv1.Statement{Sql: sql})
		}
		if setups = append(setups, setup); kind > 0 {
			want = append(want, fmt.Sprint(i, 1)) // The second statement, or the end of a setup that has one.
		}
	}
	r := newRig(t, twinpool.Config{})
	h := r.lease(t, r.database(t, schema), t.Name())
	defer h.release()
	failures, err := h.TrySetups(setups)
	var got []string
	for _, failure := range failures {
		got = append(got, fmt.Sprint(failure.GetSetup(), failure.GetStatement()))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) || err != nil {
		t.Errorf("the failures are %q, want %q: %v", got, want, err)
	}
	h.wantChanges()
}
