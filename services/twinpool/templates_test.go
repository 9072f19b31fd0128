package twinpool_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs/blobstest"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

const (
	countTemplates = "select count(*) from pg_database where datname ~ '^shipyard_[0-9a-f]+$'"
	countSlots     = "select count(*) from pg_database where datname ~ '_slot_'"
)

func TestTemplatesAreCachedByContent(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{})
	database, edited := r.database(t, bank), r.database(t, bank+"-- edited")
	r.wantCleanBank(t, database)

	response, err := r.Prepare(
		t.Context(),
		&twinv1.PrepareRequest{Database: r.database(t, "create table a ();\ncreate tabel b ();")},
	)
	check(t, err)
	equal(t, "the line that fails", response.GetFailure().GetLine(), 2)
	equal(t, "the templates after a failed load", r.ask(t, countTemplates), "1")

	r.store = blobstest.New() // It has no file, so nothing can be loaded.
	r.restart(t)
	equal(t, "the tables", len(r.prepare(t, database).GetTables()), 3)
	r.wantCleanBank(t, database)
	equal(t, "the slots", r.ask(t, countSlots), "1")
	_, err = r.Prepare(t.Context(), &twinv1.PrepareRequest{Database: edited})
	wantError(t, err, "does not exist")
}

func TestTheDiskBudget(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{MaxTwins: 8})
	a, b, c := r.database(t, bank), r.database(t, bank+"-- b"), r.database(t, bank+"-- c")
	r.prepare(t, a)
	size, err := strconv.ParseInt(r.ask(t, "select bytes from shipyard_templates"), 10, 64)
	check(t, err)
	r.cfg.DiskBytes = 4*size + size/2
	r.restart(t)
	use := func(database *twinv1.Database) (template string) {
		h := r.lease(t, database, "use")
		defer h.release()
		template, _, _ = strings.Cut(h.slot(), "_slot_")
		return template
	}
	stored := func(template string) bool {
		return r.ask(
			t,
			"select (select count(*) from pg_database where datname ~ '"+template+"') + (select count(*) from pg_roles where rolname ~ '"+template+"')",
		) != "0"
	}

	held := []*holder{r.lease(t, a, "1"), r.lease(t, a, "2"), r.lease(t, a, "3")}
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if _, err := r.Open(ctx, &twinv1.Open{Database: a, Key: "4"}); err == nil {
		t.Fatal("a fourth twin was made beyond the budget")
	}
	equal(t, "the slots", r.ask(t, countSlots), "3")
	nameA, nameB := strings.Split(held[0].slot(), "_slot_")[0], use(b) // A first slot is made whatever the budget.
	for _, h := range held {
		h.wantChanges()
		h.release()
	}

	r.restart(t)
	use(a)
	r.restart(t)
	nameC := use(c)
	equal(
		t,
		"the templates kept when only one fits",
		[3]bool{stored(nameA), stored(nameB), stored(nameC)},
		[3]bool{false, false, true},
	)

	// With room for two, use counts and not the order of opening.
	use(b)
	use(c)
	eventually(t, "the resets end", r.pool.Idle)
	use(a)
	equal(t, "the templates kept when two fit", [3]bool{stored(nameA), stored(nameB), stored(nameC)}, [3]bool{true, false, true})

	r.cfg.DiskBytes = 1 << 30
	r.restart(t)
	r.ask(t, "update shipyard_templates set used_at = now() - interval '15 days' where name = '"+nameC+"'")
	r.prepare(t, b)
	equal(
		t,
		"the templates kept after two weeks",
		[3]bool{stored(nameA), stored(nameB), stored(nameC)},
		[3]bool{true, true, false},
	)
}

func TestATemplateIsFinishedForTheNextCallerIfTheFirstGivesUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{})
	request := &twinv1.PrepareRequest{Database: r.database(t, "create table t (id int)")}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.pool.Prepare(gone, request)
	wantError(t, err, "canceled")
	prepared, err := r.pool.Prepare(t.Context(), request)
	check(t, err)
	equal(t, "tables", len(prepared.GetCatalog().GetTables()), 1)
}
