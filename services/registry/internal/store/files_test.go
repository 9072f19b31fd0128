package store

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

func TestAnOldFileIsFoundWhileItIsTouchedAndNotWhileItIsRemoved(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := Open(ctx, url)
	must(nil, err)
	defer s.Close()
	other, err := pgx.Connect(ctx, url)
	must(nil, err)
	defer other.Close(ctx)
	files := blobs.New(Files{s.Queries})
	for meanwhile, want := range map[string]bool{"update blobs set used_at = now()": true, "delete from blobs": false} {
		digest, err := files.Put(ctx, []byte(meanwhile))
		must(nil, err)
		must(other.Exec(ctx, "update blobs set used_at = now() - interval '1 day'"))
		must(other.Exec(ctx, "begin; "+meanwhile))
		found := make(chan bool, 1)
		go func() {
			has, err := files.Has(ctx, digest)
			if found <- has; err != nil {
				t.Error(err)
			}
		}()
		for waits := false; !waits && len(found) == 0; time.Sleep(time.Millisecond) {
			must(
				nil,
				other.QueryRow(ctx, "select exists (select from pg_locks where not granted and pg_backend_pid() = any(pg_blocking_pids(pid)))").
					Scan(&waits),
			)
		}
		must(other.Exec(ctx, "commit"))
		if has := <-found; has != want {
			t.Errorf("during %q, Has gives %v", meanwhile, has)
		}
	}
}
