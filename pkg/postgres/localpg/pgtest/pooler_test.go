package pgtest

import (
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestPoolerSharesBackendsBetweenClients(t *testing.T) {
	database := URL(t)
	for _, prepared := range []bool{false, true} {
		pooled := Pooler(t, database, prepared)
		backends := map[string]bool{}
		for range 3 {
			conn, err := pgconn.Connect(t.Context(), pooled)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = conn.Close(t.Context()) }()
			results, err := conn.Exec(t.Context(), "select pg_backend_pid()").ReadAll()
			if err != nil {
				t.Fatal(err)
			}
			backends[string(results[0].Rows[0][0])] = true
		}
		if len(backends) == 3 {
			t.Error("each client has a backend of its own")
		}
	}
}
