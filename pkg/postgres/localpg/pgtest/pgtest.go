// Package pgtest gives a test a real Postgres of its own.
package pgtest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
)

// URL starts an empty cluster and returns its superuser's URL. The cluster is stopped and
// removed when the test ends. If Postgres must be downloaded, all tests share the one copy.
func URL(t testing.TB) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	server, err := localpg.Start(t.Context(), localpg.Config{Home: t.TempDir(), Cache: filepath.Join(cache, "shipyard")})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Errorf("stop Postgres: %v", err)
		}
	})
	return server.URL()
}
