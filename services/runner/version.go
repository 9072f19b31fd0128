package runner

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
)

// A version is a bundle that is ready to serve, with its database.
type version struct {
	*loaded
	serving  *registryv1.Serving
	database *database
}

func (v *version) dummy() bool {
	return slices.ContainsFunc(v.Bundle.Agents, func(a bundle.Agent) bool { return modelname.IsDummy(a.Models[0].Name) })
}

// models are those that may answer for an agent.
func (v *version) models(agent string) (names []string) {
	for _, model := range serve.Models(v.Bundle.Agent(agent), func(name string) bool {
		return slices.ContainsFunc(v.serving.GetModels(), func(served *registryv1.ServedModel) bool {
			return served.GetAgent() == agent && served.GetModel() == name
		})
	}) {
		names = append(names, model.Name)
	}
	return names
}

// openForEngine gives a version the variables and upstreams of its project.
func (r *Runner) openForEngine(ctx context.Context, serving *registryv1.Serving) (*serve.Version, error) {
	v, err := r.open(ctx, serving)
	if err != nil {
		return nil, err
	}
	return &serve.Version{
		Compiled: v.Compiled, Serving: serving, Pool: v.database.Pool, Sandbox: v.database.sandbox,
		Variable: func(name string) string { return r.Grants.Lookup(serving.GetProject(), name) },
		Upstream: func(tool *bundle.Tool) (*upstream.Tool, error) {
			client, err := r.upstreamOf(serving.GetProject(), v.Bundle, tool)
			if err != nil {
				return nil, err
			}
			return client.Tool(tool), nil
		},
	}, nil
}

// open gives FAILED_PRECONDITION for a version that this server must not or cannot serve.
func (r *Runner) open(ctx context.Context, serving *registryv1.Serving) (*version, error) {
	l, err := r.load(ctx, serving.GetBundleDigest())
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	v := &version{loaded: l, serving: serving}
	v.database, err = r.database(v)
	// A server's agents count too. This comes before a missing grant, which would not be enough.
	for _, agent := range l.Bundle.Agents {
		if modelname.IsDummy(agent.Models[0].Name) &&
			(err == nil && !v.database.sandbox || err != nil && l.Bundle.Database.Live != "") {
			return nil, status.Errorf(
				codes.FailedPrecondition,
				"it was gated with %s, and a dummy's verdict is good for a sandbox only; name a real model, or leave out database.live",
				agent.Models[0].Name,
			)
		}
	}
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return v, nil
}
