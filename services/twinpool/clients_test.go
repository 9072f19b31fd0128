package twinpool_test

import (
	"crypto/rand"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

// backendOf leases a twin, and names the Postgres process of its session.
func backendOf(t *testing.T, client *twins.Client, database *twinv1.Database) (*twins.Twin, string) {
	t.Helper()
	twin, err := client.Open(t.Context(), &twinv1.Open{Database: database, Key: rand.Text()})
	check(t, err)
	conn, err := twin.Conn(t.Context())
	check(t, err)
	return twin, value(t, conn, "select pg_backend_pid()")
}

func TestEachClientGetsTheTwinThatItHasASessionWith(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{MaxTwins: 2})
	database, other := r.database(t, bank), twins.NewClient(r.TwinPoolServiceClient, 1)
	defer other.Close()
	var first [2]string
	for round := range 4 {
		a, ofA := backendOf(t, r.Client, database)
		b, ofB := backendOf(t, other, database)
		a.Release(t.Context())
		b.Release(t.Context())
		if round == 0 {
			first = [2]string{ofA, ofB}
		}
		equal(t, "the sessions", [2]string{ofA, ofB}, first)
	}
}

func TestAClientKeepsOnlySoManySessions(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{MaxTwins: 4})
	database, client := r.database(t, bank), twins.NewClient(r.TwinPoolServiceClient, 1)
	defer client.Close()
	var held []*twins.Twin
	for range 4 {
		twin, _ := backendOf(t, client, database)
		held = append(held, twin)
	}
	for _, twin := range held {
		twin.Release(t.Context())
	}
	eventually(t, "two sessions are left", func() bool {
		return r.ask(t, "select count(*) from pg_stat_activity where application_name = 'shipyard' and usename = datname") == "2"
	})
}
