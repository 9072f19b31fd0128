package retention_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	rt "github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/retention"
)

func TestRetentionKeepsWhatIsInUse(t *testing.T) {
	w, ctx := rt.New(t), t.Context()
	// The digest lies across two chunks of a file that the project names.
	named, err := w.Blobs.Put(ctx, []byte("a seed"))
	rt.Must(t, err)
	listing, err := w.Blobs.Put(ctx, []byte(strings.Repeat(" ", blobs.ChunkBytes-10)+named))
	rt.Must(t, err)
	stray, err := w.Blobs.Put(ctx, []byte("nothing names this"))
	rt.Must(t, err)
	w.Push("agents/teller/agent.yaml", "name: teller\nseed: "+listing)
	decided, running := w.Start(), w.Start()
	w.Play(decided, "1", rt.Fail)
	w.Build(running, "2", 1)

	apply := func(keep time.Duration, want string) {
		t.Helper()
		s := &retention.Service{Store: w.Store, Policy: retention.Policy{Gates: keep, Files: keep}}
		rt.Must(t, s.Apply(ctx))
		var left []string
		for name, digest := range map[string]string{"named": named, "listing": listing, "stray": stray} {
			if _, err := w.Blobs.Get(ctx, digest); err == nil {
				left = append(left, name)
			}
		}
		for name, id := range map[string]string{"decided": decided, "running": running} {
			if _, err := w.Store.GetGate(ctx, id); err == nil {
				left = append(left, name)
			}
		}
		if slices.Sort(left); strings.Join(left, " ") != want {
			t.Errorf("keeping for %v leaves %v, want %s", keep, left, want)
		}
	}
	apply(0, "decided listing named running stray")
	apply(time.Hour, "decided listing named running stray")
	apply(time.Nanosecond, "listing named running")
}
