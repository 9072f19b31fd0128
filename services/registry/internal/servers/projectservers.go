package servers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
)

const (
	localTarget = "local"

	absent  = registryv1.ContainerState_CONTAINER_STATE_ABSENT
	unknown = registryv1.ContainerState_CONTAINER_STATE_UNKNOWN
)

// projectServers has a project's servers and the engines that they can run on.
type projectServers struct {
	*bundlerv1.Library
	// owners has the team of each name that the registry knows of, if a team's token brought its own files.
	owners map[string]string
}

func (s *Service) projectServers(ctx context.Context, place *registryv1.Place) (projectServers, error) {
	request, err := s.Projects.Complete(
		ctx,
		&gatev1.GateRequest{Project: place.GetProject(), SourceDigest: place.GetSourceDigest()},
	)
	if err != nil {
		return projectServers{}, err
	}
	library, err := s.Projects.Describe(ctx, request.GetSourceDigest())
	if err == nil && (library.GetProject() == "" || library.GetProject() != request.GetProject()) {
		err = status.Errorf(
			codes.InvalidArgument,
			"shipyard.yaml does not name project %q; shipyard validate shows why",
			request.GetProject(),
		)
	}
	h := projectServers{Library: library}
	if err == nil && place.GetSourceDigest() != "" && access.From(ctx).GetTeam() != "" {
		var names []string
		for _, target := range library.GetTargets() {
			names = append(names, target.GetName())
		}
		h.owners, err = s.Projects.Owners(ctx, library.GetProject(), names)
	}
	return h, err
}

// team is empty for a container whose server has left the project, so no team's token sees that.
// What the registry knows comes first, or a team could claim another's container in its own copy.
func (h projectServers) team(name string) string {
	if team, known := h.owners[name]; known {
		return team
	}
	return projects.TargetIn(h.Library, name).GetTeam()
}

func (h projectServers) engines() []*bundlerv1.DockerTarget {
	return append([]*bundlerv1.DockerTarget{{Name: localTarget}}, h.GetDockerTargets()...)
}

func (h projectServers) engine(name string) (*bundlerv1.DockerTarget, error) {
	var names []string
	for _, engine := range h.engines() {
		// One with neither would be this machine's engine under another name.
		if names = append(names, engine.GetName()); engine.GetName() == name &&
			(name == localTarget || engine.GetHost()+engine.GetContext() != "") {
			return engine, nil
		}
	}
	return nil, status.Errorf(
		codes.InvalidArgument,
		"there is no target %.100q with a host or a context%s",
		name,
		suggest.Hint(name, names),
	)
}

func (s *Service) berth(
	ctx context.Context,
	place *registryv1.Place,
	name string,
) (h projectServers, berth *runnerv1.Berth, err error) {
	if err := scope.CheckName(name); err != nil {
		return h, nil, err
	}
	if h, err = s.projectServers(ctx, place); err != nil {
		return h, nil, err
	}
	if token := access.From(ctx); !access.Sees(token, h.GetProject(), h.team(name)) {
		return h, nil, scope.OutOfScope(token)
	}
	berth = &runnerv1.Berth{Project: h.GetProject(), Name: name}
	berth.Target, err = h.engine(cmp.Or(place.GetTarget(), projects.TargetIn(h.Library, name).GetDockerTarget(), localTarget))
	return h, berth, err
}

// survey describes the containers that an engine has for a berth, and each expected server that has none.
func (s *Service) survey(
	ctx context.Context,
	h projectServers,
	berth *runnerv1.Berth,
	expected ...string,
) (servers []*registryv1.Container) {
	inspected, err := s.Containers.Inspect(ctx, &runnerv1.InspectRequest{Berth: berth})
	for _, found := range inspected.GetContainers() {
		server := found.GetContainer()
		if target := projects.TargetIn(h.Library, server.GetName()); target != nil {
			server.Changed = slices.Compact(
				slices.Sorted(slices.Values(append(projects.Differing(found.GetSources(), target.GetSources()), server.GetChanged()...))),
			)
		} else {
			server.Changed = []string{"server " + server.GetName()}
		}
		servers = append(servers, server)
	}
	for _, name := range expected {
		if slices.ContainsFunc(servers, func(s *registryv1.Container) bool { return s.GetName() == name }) {
			continue
		}
		server := &registryv1.Container{Project: h.GetProject(), Name: name, Target: berth.GetTarget().GetName(), State: absent}
		if err != nil {
			server.State, server.Reason = unknown, status.Convert(err).Message()
		}
		if port := projects.TargetIn(h.Library, name).GetPort(); port > 0 {
			server.Url = fmt.Sprintf("http://127.0.0.1:%d/mcp", port)
		}
		servers = append(servers, server)
	}
	for _, server := range servers {
		server.AutoRun = projects.TargetIn(h.Library, server.GetName()).GetAutoRun()
	}
	return servers
}

// ListServers asks each engine once.
func (s *Service) ListServers(
	ctx context.Context,
	request *registryv1.ListServersRequest,
) (*registryv1.ListServersResponse, error) {
	place := request.GetPlace()
	if request.GetName() != "" {
		return s.oneServer(ctx, place, request.GetName())
	}
	h, err := s.projectServers(ctx, place)
	if err != nil {
		return nil, err
	}
	expected := map[string][]string{cmp.Or(place.GetTarget(), localTarget): nil}
	for _, server := range h.GetTargets() {
		if engine := cmp.Or(place.GetTarget(), server.GetDockerTarget(), localTarget); server.GetServer() {
			expected[engine] = append(expected[engine], server.GetName())
		}
	}
	var asking errgroup.Group
	var mu sync.Mutex
	response := &registryv1.ListServersResponse{}
	for name, servers := range expected {
		asking.Go(func() error {
			engine, err := h.engine(name)
			if err == nil {
				found := s.survey(ctx, h, &runnerv1.Berth{Target: engine, Project: h.GetProject()}, servers...)
				mu.Lock()
				defer mu.Unlock()
				response.Servers = append(response.Servers, found...)
			}
			return err
		})
	}
	err = asking.Wait()
	response.Servers = slices.DeleteFunc(response.GetServers(), func(s *registryv1.Container) bool {
		return !access.Sees(access.From(ctx), h.GetProject(), h.team(s.GetName()))
	})
	slices.SortFunc(response.GetServers(), func(a, b *registryv1.Container) int {
		return cmp.Or(cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetTarget(), b.GetTarget()))
	})
	return response, err
}

func (s *Service) oneServer(
	ctx context.Context,
	place *registryv1.Place,
	name string,
) (*registryv1.ListServersResponse, error) {
	h, berth, err := s.berth(ctx, place, name)
	if err != nil {
		return nil, err
	}
	servers := s.survey(ctx, h, berth, name)
	if projects.TargetIn(h.Library, name) == nil && servers[0].GetBundleDigest() == "" {
		var names []string
		for _, target := range h.GetTargets() {
			if access.Sees(access.From(ctx), h.GetProject(), h.team(target.GetName())) {
				names = append(names, target.GetName())
			}
		}
		return nil, status.Errorf(codes.NotFound, "there is no server %q%s", name, suggest.Hint(name, names))
	}
	return &registryv1.ListServersResponse{Servers: servers}, nil
}

// ListTargets asks every engine of a project whether it answers.
func (s *Service) ListTargets(
	ctx context.Context,
	request *registryv1.ListTargetsRequest,
) (*registryv1.ListTargetsResponse, error) {
	h, err := s.projectServers(ctx, request.GetPlace())
	if err != nil {
		return nil, err
	}
	response := &registryv1.ListTargetsResponse{Targets: make([]*registryv1.Target, len(h.engines()))}
	var asking errgroup.Group
	for i, listed := range h.engines() {
		asking.Go(func() error {
			engine, err := h.engine(listed.GetName())
			if err != nil {
				return err
			}
			answer, err := s.Containers.Ping(ctx, &runnerv1.PingRequest{Target: engine})
			response.Targets[i] = answer.GetTarget()
			return err
		})
	}
	return response, asking.Wait()
}
