package runner

import (
	"context"
	"sync"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
)

// bundleIdle is how long an unused bundle stays in memory. With its documents, one can be very large.
const bundleIdle = 10 * time.Minute

// A loaded bundle is shared by its runs.
type loaded struct {
	mu sync.Mutex
	*serve.Compiled
	// suite is read only for a dummy.
	suite       *gatev1.Suite
	suiteDigest string
	// used is under the cache's lock.
	used time.Time
}

type bundleCache struct {
	mu       sync.Mutex
	byDigest map[string]*loaded
}

// entry makes room whenever it adds one.
func (c *bundleCache) entry(digest string, now time.Time) *loaded {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byDigest[digest] == nil {
		kept := map[string]*loaded{digest: {}}
		for other, l := range c.byDigest {
			if now.Sub(l.used) < bundleIdle {
				kept[other] = l
			}
		}
		c.byDigest = kept
	}
	c.byDigest[digest].used = now
	return c.byDigest[digest]
}

func (r *Runner) load(ctx context.Context, digest string) (*loaded, error) {
	l := r.bundles.entry(digest, time.Now())
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Compiled != nil {
		return l, nil
	}
	b, err := bundle.Load(ctx, r.Store, digest)
	if err == nil {
		l.Compiled, err = serve.Compile(b)
	}
	return l, err
}
