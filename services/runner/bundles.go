package runner

import (
	"context"
	"sync"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/toolcall"
)

// bundleIdle is how long an unused bundle stays in memory. With its documents, one can be very large.
const bundleIdle = 10 * time.Minute

// A loaded bundle is shared by its runs.
type loaded struct {
	mu      sync.Mutex
	bundle  *bundle.Bundle
	toolbox *toolcall.Toolbox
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
	var err error
	if l.toolbox == nil {
		if l.bundle, err = bundle.Load(ctx, r.Store, digest); err == nil {
			l.toolbox, err = toolcall.New(l.bundle)
		}
	}
	return l, err
}

const unscripted = "I am a scripted dummy, not a real model. I can only answer the messages of my scenarios."

// script finds what a dummy plays for a message, preferring a scenario with the same caller.
func (r *Runner) script(ctx context.Context, v *version, callerJSON, message string) (*modelv1.Script, error) {
	if !v.dummy() {
		return nil, nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if digest := v.serving.GetSuiteDigest(); digest != v.suiteDigest && digest != "" {
		suite := &gatev1.Suite{}
		if err := r.Store.GetMessage(ctx, digest, suite); err != nil {
			return nil, err
		}
		v.suite, v.suiteDigest = suite, digest
	}
	script := &modelv1.Script{Reference: &modelv1.Play{Reply: unscripted}}
	for _, scenario := range v.suite.GetScenarios() {
		for _, turn := range scenario.GetTurns() {
			if turn.GetUser() != message || turn.GetScript().GetReference() == nil {
				continue
			}
			if script = turn.GetScript(); exact.Equal(exact.Object(scenario.GetCallerJson()), exact.Object(callerJSON)) {
				return script, nil
			}
		}
	}
	return script, nil
}
