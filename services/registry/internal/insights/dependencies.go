package insights

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// A page does not wait for a service that is down. The runner needs longer, since it asks others.
const (
	routerLimit = time.Second
	runnerLimit = 3 * time.Second
)

// LiveDependencies says whether what the token's live versions need answers. An empty filter matches all.
func (s *Service) LiveDependencies(ctx context.Context, project, name string) ([]*registryv1.Dependency, error) {
	rows, err := s.Store.ListLive(ctx, project)
	request, runner := &runnerv1.ProbeRequest{}, &registryv1.Dependency{Name: "runner"}
	for _, row := range rows {
		serving := &registryv1.Serving{}
		err = errors.Join(err, proto.Unmarshal(row.Serving, serving))
		if access.Sees(access.From(ctx), serving.GetProject(), row.Team) && (name == "" || name == serving.GetName()) {
			request.Servings = append(request.Servings, serving)
			runner.UsedBy = append(runner.UsedBy, serving.GetProject()+"/"+serving.GetName())
		}
	}
	if err != nil || len(request.GetServings()) == 0 {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, runnerLimit)
	defer cancel()
	response, err := s.Runner.Probe(ctx, request)
	if err != nil {
		runner.Detail = "it did not say how the live versions are: " + status.Convert(err).Message()
		return []*registryv1.Dependency{runner}, nil
	}
	return response.GetDependencies(), nil
}
