package runner

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/access"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/exact"
	"github.com/shipyard-dev/shipyard/pkg/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

const probeLimit = 5 * time.Second

func (r *Runner) liveVersion(ctx context.Context, project, name string) (*version, error) {
	token := access.From(ctx)
	if token == nil {
		return nil, status.Error(codes.Unauthenticated, "this needs a token")
	}
	live, err := r.Records.GetLive(ctx, &registryv1.GetLiveRequest{Token: token, Project: project, Name: name})
	if err != nil {
		return nil, err
	}
	v, err := r.open(ctx, live.GetServing())
	if err != nil {
		return nil, err
	}
	return v, v.admit(token)
}

// ListTools describes what is live under a name.
func (r *Runner) ListTools(ctx context.Context, request *runnerv1.ListToolsRequest) (*runnerv1.ListToolsResponse, error) {
	v, err := r.liveVersion(ctx, request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	response := &runnerv1.ListToolsResponse{
		Project: v.serving.GetProject(), Version: v.serving.GetVersion(), Description: v.bundle.Server.Description, Sandbox: v.database.sandbox, Server: v.serving.GetServer(),
	}
	if agent := v.bundle.ExternalAgent(); agent != nil {
		response.Tools, err = r.externalTools(v, agent)
		return response, err
	}
	for _, offer := range v.bundle.Offers() {
		definition, err := mcpserve.Define(v.bundle, v.toolbox, offer)
		if err != nil {
			return nil, status.Errorf(codes.FailedPrecondition, "tool %s: %v", offer.Name, err)
		}
		tool := &runnerv1.OfferedTool{Name: offer.Name, DefinitionJson: exact.String(definition)}
		if offer.Kind == bundle.KindAgent {
			tool.Agent = strings.TrimPrefix(offer.Name, bundle.AskPrefix)
			tool.Available = r.agentAvailable(v, v.bundle.Agent(tool.GetAgent()))
		} else {
			tool.Available = r.toolAvailable(v, offer.Name)
		}
		response.Tools = append(response.Tools, tool)
	}
	return response, nil
}

func (r *Runner) toolAvailable(v *version, name string) bool {
	if v.toolbox.Needs(name).Database && !r.answers(v.database, func(ctx context.Context) bool {
		_, done, err := v.database.TakeApart(ctx)
		if err == nil {
			done()
		}
		return err == nil
	}) {
		return false
	}
	tool := v.bundle.Tool(name)
	if slices.ContainsFunc(tool.Search.Models(), func(m bundle.Model) bool { return !r.modelAnswers(m) }) {
		return false
	}
	if tool.Proxy == nil || v.database.sandbox {
		return true
	}
	at, err := r.upstreamOf(v.serving.GetProject(), v.bundle, tool)
	return err == nil && r.answers(at, func(ctx context.Context) bool {
		_, err := at.Refresh(ctx)
		return err == nil
	}) && at.Tool(tool).Withheld() == nil
}

// agentAvailable counts the agent's tools too: without one of them, it is not the agent that was tested.
func (r *Runner) agentAvailable(v *version, agent *bundle.Agent) bool {
	return !slices.ContainsFunc(agent.Tools, func(name string) bool { return !r.toolAvailable(v, name) }) &&
		slices.ContainsFunc(agent.Models, func(m bundle.Model) bool { return slices.Contains(v.models(agent.Name), m.Name) && r.modelAnswers(m) })
}

// modelAnswers also wants the weights that are pinned, if any are.
func (r *Runner) modelAnswers(model bundle.Model) bool {
	return r.answers([2]string{model.Name, model.Digest}, func(ctx context.Context) bool {
		found, err := r.Router.Probe(ctx, &modelv1.ProbeRequest{Model: model.Name})
		return err == nil && model.CheckDigest(found.GetDigest()) == nil
	})
}

// probes has the latest finding about each database, upstream and model that a client has asked after.
type probes struct{ byDependency sync.Map }

type finding struct {
	first   sync.Once
	up, due atomic.Bool
}

// answers waits only for a dependency's first probe. Later ones run while it answers from the last.
func (r *Runner) answers(dependency any, probe func(context.Context) bool) bool {
	stored, _ := r.probes.byDependency.LoadOrStore(dependency, &finding{})
	f := stored.(*finding)
	look := func() {
		ctx, cancel := context.WithTimeout(r.life, probeLimit)
		defer cancel()
		f.up.Store(probe(ctx))
		time.AfterFunc(r.ProbeEvery, func() { f.due.Store(true) })
	}
	if f.first.Do(look); f.due.Swap(false) {
		go look()
	}
	return f.up.Load()
}
