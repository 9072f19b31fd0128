package runner

import (
	"context"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

const (
	unscripted = "I am a scripted dummy, not a real model. I can only answer the messages of my scenarios."
	noScripts  = "I am a scripted dummy, not a real model. I was gated elsewhere, so my scenarios are not here to answer from."
)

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
	if v.suite == nil {
		return &modelv1.Script{Reference: &modelv1.Play{Reply: noScripts}}, nil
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
