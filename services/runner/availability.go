package runner

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/livedb"
)

const probeLimit = 5 * time.Second

func (r *Runner) toolAvailable(v *version, name string) bool {
	if v.Needs[name].Database && !r.answers(v.database, func(ctx context.Context) bool {
		return v.database.ping(ctx) == nil
	}) {
		return false
	}
	tool := v.Bundle.Tool(name)
	if slices.ContainsFunc(tool.Search.Models(), func(m bundle.Model) bool { return !r.modelAnswers(m) }) {
		return false
	}
	if tool.Proxy == nil || v.database.sandbox {
		return true
	}
	at, err := r.upstreamOf(v.serving.GetProject(), v.Bundle, tool)
	return err == nil && r.answers(at, func(ctx context.Context) bool {
		_, err := at.Refresh(ctx)
		return err == nil
	}) && at.Tool(tool).Withheld() == nil
}

// agentAvailable counts the agent's tools too: without one of them, it is not the agent that was tested.
func (r *Runner) agentAvailable(v *version, agent *bundle.Agent) bool {
	return !slices.ContainsFunc(agent.Tools, func(name string) bool { return !r.toolAvailable(v, name) }) &&
		slices.ContainsFunc(
			agent.Models,
			func(m bundle.Model) bool { return slices.Contains(v.models(agent.Name), m.Name) && r.modelAnswers(m) },
		)
}

// modelAnswers also wants the weights that are pinned, if any are.
func (r *Runner) modelAnswers(model bundle.Model) bool {
	return r.answers([2]string{model.Name, model.Digest}, func(ctx context.Context) bool {
		found, err := r.Router.Probe(ctx, &modelv1.ProbeRequest{Model: model.Name})
		return err == nil && model.CheckDigest(found.GetDigest()) == nil
	})
}

// probes has the latest finding about each database, upstream and model that a client has asked after.
type probes struct {
	byDependency sync.Map
	// latest has those of Probe, which must be fresher.
	latest sync.Map
}

type finding struct {
	first   sync.Once
	up, due atomic.Bool
}

// answers waits only for a dependency's first probe. Later ones run while it answers from the last.
func (r *Runner) answers(dependency any, probe func(context.Context) bool) bool {
	stored, _ := r.probes.byDependency.LoadOrStore(dependency, &finding{})
	f := stored.(*finding)
	try := func() {
		ctx, cancel := context.WithTimeout(r.life, probeLimit)
		defer cancel()
		f.up.Store(probe(ctx))
	}
	look := func() {
		try()
		time.AfterFunc(r.ProbeEvery, func() { f.due.Store(true) })
		if _, ok := dependency.(*database); ok && !f.up.Load() {
			go func() {
				// A restart takes seconds, and the tools should not be away for longer.
				for until := time.Now().Add(r.ProbeEvery); !f.up.Load() && r.life.Err() == nil && time.Now().Before(until); try() {
					time.Sleep(livedb.RetryPause)
				}
			}()
		}
	}
	if f.first.Do(look); f.due.Swap(false) {
		go look()
	}
	return f.up.Load()
}
