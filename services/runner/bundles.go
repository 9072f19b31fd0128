package runner

import (
	"context"
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/toolcall"
)

// mostBundles is above the number of agents that are live at once.
const mostBundles = 1024

// A loaded bundle is shared by its runs.
type loaded struct {
	mu      sync.Mutex
	bundle  *bundle.Bundle
	toolbox *toolcall.Toolbox
	// suite is read only for a dummy.
	suite       *gatev1.Suite
	suiteDigest string
}

type bundleCache struct {
	mu       sync.Mutex
	byDigest map[string]*loaded
}

func (r *Runner) load(ctx context.Context, digest string) (*loaded, error) {
	cache := &r.bundles
	cache.mu.Lock()
	l := cache.byDigest[digest]
	if l == nil {
		if len(cache.byDigest)%mostBundles == 0 {
			cache.byDigest = map[string]*loaded{}
		}
		l = &loaded{}
		cache.byDigest[digest] = l
	}
	cache.mu.Unlock()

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
