package state

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/serve/servetest"
)

func open(t *testing.T, place string) *Store {
	s, err := Open(t.Context(), place, servetest.Name, time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func conform(t *testing.T, live, place string) {
	servetest.Run(t, live, func() servetest.Subject {
		s := open(t, place)
		return servetest.Subject{Store: s, Decide: func(_ context.Context, id string, to registryv1.CallState) error {
			_, err := s.Decide(id, "", to, 0)
			return err
		}}
	})
	t.Run("what has expired is dropped, and nothing else", func(t *testing.T) {
		s, left := open(t, place), ""
		for _, err := range []error{
			s.do(func(x *tx) error {
				for name, life := range map[string]time.Duration{"gone": time.Nanosecond, "later": time.Hour, "never": 0} {
					x.put(keyOf("test", name), wrapperspb.String(name), life)
				}
				return nil
			}),
			s.DropExpired(),
			s.do(func(x *tx) error {
				x.each(keyOf("test"), func(key string, _ []byte) bool { left += key; return true })
				return nil
			}),
		} {
			if err != nil || left != "test/later/test/never/" {
				t.Errorf("%q is left: %v", left, err)
			}
		}
	})
}

func TestAFolderConforms(t *testing.T) {
	t.Parallel()
	conform(t, pgtest.URL(t), t.TempDir())
}

func TestPostgresConforms(t *testing.T) {
	t.Parallel()
	pgtest.EachRoute(t, func(t *testing.T, reach func(string) string) {
		t.Parallel()
		url := reach(pgtest.URL(t))
		conform(t, url, url)
	})
}

func TestStateThatCannotBeUsedIsRefused(t *testing.T) {
	later, damaged := t.TempDir(), t.TempDir()
	if err := open(t, later).do(func(x *tx) error {
		x.put(keyOf("format"), wrapperspb.Int32(format+1), 0)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(damaged, servetest.Name+".db"), make([]byte, 64<<10), 0o600); err != nil {
		t.Fatal(err)
	}
	for place, want := range map[string]string{
		later: "later release", damaged: "invalid database", "postgres://me:hunter2@[": "not one of Postgres",
	} {
		if _, err := Open(t.Context(), place, servetest.Name, time.Hour); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", place, err)
		}
	}
}
