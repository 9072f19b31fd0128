package twinpool_test

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

func TestAnUnusedTwinHasTheEstimatesOfItsTemplate(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{MaxTwins: 1})
	database := r.database(t, jobs)
	const explain = "explain table jobs"
	h := r.lease(t, database, "first")
	want := h.query(false, explain)
	h.call("insert into jobs (id) select generate_series(10, 999)")
	h.release()

	twin, err := r.Open(t.Context(), &twinv1.Open{Database: database, Key: "second", Unused: true})
	check(t, err)
	h = &holder{Twin: twin, t: t}
	equal(t, "the plan", h.query(false, explain), want)
	h.release()
	r.lease(t, database, "third").release()
}

func TestUnusedTwinsStayWithinTheDiskBudget(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{MaxTwins: 8, DiskBytes: 1})
	database := r.database(t, jobs)
	var leases errgroup.Group
	for _, key := range []string{"a", "b", "c", "d"} {
		leases.Go(func() error {
			twin, err := r.Open(t.Context(), &twinv1.Open{Database: database, Key: key, Unused: true})
			if err == nil {
				twin.Release(t.Context())
			}
			return err
		})
	}
	done := make(chan error, 1)
	go func() { done <- leases.Wait() }()
	most := "0"
	for len(done) == 0 {
		most = max(most, r.ask(t, countSlots))
	}
	check(t, <-done)
	equal(t, "the most slots at a time", max(most, r.ask(t, countSlots)), "1")
}
