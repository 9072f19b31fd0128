package twinpool_test

import (
	"testing"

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
