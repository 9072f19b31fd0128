package runner

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/bundle/drift"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// Check says whether a version can be served.
func (r *Runner) Check(ctx context.Context, request *runnerv1.CheckRequest) (*runnerv1.CheckResponse, error) {
	v, err := r.open(ctx, request.GetServing())
	if status.Code(err) == codes.FailedPrecondition {
		return &runnerv1.CheckResponse{Refusal: status.Convert(err).Message()}, nil
	}
	if err != nil {
		return nil, err
	}
	response := &runnerv1.CheckResponse{Sandbox: v.database.sandbox}
	for _, upstream := range v.Bundle.Upstreams {
		if upstream.URL == "" {
			response.Refusal = fmt.Sprintf("upstream %s is a program on stdio, and a server runs no command; "+
				"give the upstream a url, or serve it with export and run-bundle", upstream.Name)
			return response, nil
		}
	}
	if missing := r.missing(v.serving.GetProject(), v.Bundle.Variables()); len(missing) > 0 && !v.database.sandbox {
		response.Refusal = notGranted(v.serving.GetProject(), missing...).Error()
		return response, nil
	}
	if response.Refusal = r.changedModel(ctx, v.Bundle); response.GetRefusal() != "" {
		return response, nil
	}
	if !v.Bundle.NeedsDatabase() && !v.database.sandbox && len(v.serving.GetUsedTables()) == 0 {
		return response, nil
	}
	conn, done, err := v.database.Take(ctx)
	if err == nil {
		defer done()
		response.Refusal, response.Drift, err = drift.Check(ctx, conn, v.Bundle)
	}
	if err == nil && response.GetRefusal() == "" {
		var more []string
		response.Refusal, more, err = drift.CheckUsed(ctx, conn, v.Bundle, v.serving.GetUsedTables(), v.serving.GetUsedColumns())
		response.Drift = append(response.Drift, more...)
	}
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return response, nil
}

// changedModel names a pinned model that now has other weights than those that were gated.
func (r *Runner) changedModel(ctx context.Context, b *bundle.Bundle) string {
	for _, model := range b.Models() {
		if model.Digest == "" {
			continue
		}
		if now, err := r.Router.Probe(ctx, &modelv1.ProbeRequest{Model: model.Name}); err == nil {
			if changed := model.CheckDigest(now.GetDigest()); changed != nil {
				return changed.Error() + "; deploy again"
			}
		}
	}
	return ""
}

// missing lists the variables without a default that a project cannot read.
func (r *Runner) missing(project string, variables []bundle.Variable) (names []string) {
	for _, variable := range variables {
		if variable.Required && r.Grants.Lookup(project, variable.Name) == "" {
			names = append(names, variable.Name)
		}
	}
	return names
}

func notGranted(project string, names ...string) error {
	return fmt.Errorf(
		"it needs %s, which the server lacks or does not grant to the project; set that where the server runs, and start it with --grant %s=%s",
		strings.Join(names, " and "),
		project,
		strings.Join(names, ","),
	)
}
