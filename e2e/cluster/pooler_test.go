package cluster

import (
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

func TestThePlatformWorksWithItsDatabaseBehindAPooler(t *testing.T) {
	t.Parallel()
	w := newWorld(t, agent("teller", 8))
	pooled := pgtest.Pooler(t, w.Platform.URL, false)
	w.Variables = append(w.Variables, "SHIPYARD_DATABASE_URL="+pooled, "SHIPYARD_LEDGER_URL="+pooled)
	w.Start(2)
	w.want("deploy teller", 0, "LIVE")
	if _, err := w.say("teller", "chat"); err != nil {
		t.Fatal(err)
	}
	w.want("audit --action version.promoted", 0, "admin")
	w.want("doctor", 0)
}
