// Package pgtest gives a test a real Postgres of its own.
package pgtest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
)

// URL starts an empty cluster and returns its superuser's URL. The cluster is stopped and
// removed when the test ends. If Postgres must be downloaded, all tests share the one copy.
func URL(t testing.TB) string {
	t.Helper()
	server, err := localpg.Start(t.Context(), localpg.Config{Home: Home(t, "test"), Cache: cacheDir(t), Name: "test"})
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

// Home makes a home that already has the named clusters. They are copies of an empty one, since a copy
// takes a tenth of initdb's time.
func Home(t testing.TB, clusters ...string) string {
	t.Helper()
	cache, home := cacheDir(t), t.TempDir()
	if err := errors.Join(os.MkdirAll(cache, 0o755), os.Mkdir(filepath.Join(home, "postgres"), 0o700)); err != nil {
		t.Fatal(err)
	}
	// The lock keeps another package's tests from starting the empty cluster while it is copied.
	lock, err := os.Open(cache)
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	if emptyOnce.Do(func() { errEmpty = makeEmpty(cache) }); errEmpty != nil {
		t.Fatal(errEmpty)
	}
	for _, name := range clusters {
		from, to := filepath.Join(cache, "postgres", "empty"), filepath.Join(home, "postgres", name)
		if output, err := exec.Command("cp", "-a", from, to).CombinedOutput(); err != nil {
			t.Fatalf("copy the empty cluster: %v\n%s", err, output)
		}
	}
	return home
}

var (
	emptyOnce sync.Once
	errEmpty  error
)

func makeEmpty(cache string) error {
	server, err := localpg.Start(context.Background(), localpg.Config{Home: cache, Name: "empty"})
	if err != nil {
		return err
	}
	return server.Stop()
}

func cacheDir(t testing.TB) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(cache, "shipyard")
}
