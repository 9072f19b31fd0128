package twinpool_test

import (
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/services/twinpool"
)

func TestRowsThatReadTheClockDoNotAge(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{})
	const table = "create table orders (at timestamptz default now());"
	timed, dated := r.database(t, table+"insert into orders default values"),
		r.database(t, table+"insert into orders values (current_date)")
	fixed := r.database(t, table+"insert into orders values ('2026-01-01')")
	templates := func(gate string) (names [3]string) {
		for i, h := range []*holder{r.lease(t, timed, gate+"/0"), r.lease(t, dated, gate+"/1"), r.lease(t, fixed, gate+"/2")} {
			names[i], _, _ = strings.Cut(h.slot(), "_slot_")
			h.release()
		}
		return names
	}
	first := templates("first")
	time.Sleep(twinpool.FreshAtStart)
	equal(t, "the loads of a gate that is under way", templates("first"), first)
	began := r.ask(t, "select now()")
	second := templates("second")
	equal(
		t,
		"which loads the next gate keeps",
		[3]bool{first[0] == second[0], first[1] == second[1], first[2] == second[2]},
		[3]bool{false, true, true},
	)
	h := r.lease(t, timed, "second/3")
	equal(t, "the row is new", h.query(false, "select at > '"+began+"' from orders"), "t")
	h.release()

	time.Sleep(time.Second) // A load is named by its second.
	r.ask(t, `update shipyard_templates set loaded = jsonb_set(loaded, '{Clock,Midnight}', to_jsonb(now()))`)
	r.restart(t)
	third := templates("third")
	equal(
		t,
		"which loads last past midnight",
		[3]bool{second[0] == third[0], second[1] == third[1], second[2] == third[2]},
		[3]bool{false, false, true},
	)
	equal(t, "the templates: three first loads, and the latest reload of two", r.ask(t, countTemplates), "5")
	r.restart(t)
	equal(t, "the day's load after a restart", templates("fourth")[1], third[1])
}
