package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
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
	// started has each place where one of its servers may have a container.
	started []store.ServerPlace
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
	if err == nil {
		h.started, err = s.Store.ListServerPlaces(ctx, library.GetProject())
	}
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

// openServer is projectServers for a token that may see a server, and a place whose target, if it names one, is known.
func (s *Service) openServer(ctx context.Context, place *registryv1.Place, name string) (h projectServers, err error) {
	if err := scope.CheckName(name); err != nil {
		return h, err
	}
	if h, err = s.projectServers(ctx, place); err != nil {
		return h, err
	}
	if token := access.From(ctx); !access.Sees(token, h.GetProject(), h.team(name)) {
		return h, scope.OutOfScope(token)
	}
	if place.GetTarget() != "" {
		_, err = h.knownEngine(place.GetTarget())
	}
	return h, err
}

func (h projectServers) berth(target, name string) (*runnerv1.Berth, error) {
	engine, err := h.knownEngine(target)
	return &runnerv1.Berth{Project: h.GetProject(), Name: name, Target: engine}, err
}

func (s *Service) berth(ctx context.Context, place *registryv1.Place, name string) (projectServers, *runnerv1.Berth, error) {
	h, err := s.openServer(ctx, place, name)
	if err != nil {
		return h, nil, err
	}
	berth, err := h.berth(cmp.Or(place.GetTarget(), h.ownTarget(name)), name)
	return h, berth, err
}

// survey describes the containers on a target, of one server or else of all, and each expected server that has none.
func (s *Service) survey(
	ctx context.Context,
	h projectServers,
	target, only string,
	expected ...string,
) (servers []*registryv1.Container) {
	var inspected *runnerv1.InspectResponse
	berth, err := h.berth(target, only)
	if err == nil {
		inspected, err = s.Containers.Inspect(ctx, &runnerv1.InspectRequest{Berth: berth})
	}
	for _, found := range inspected.GetContainers() {
		server := found.GetContainer()
		if file := projects.TargetIn(h.Library, server.GetName()); file != nil {
			server.Changed = slices.Compact(
				slices.Sorted(slices.Values(append(projects.Differing(found.GetSources(), file.GetSources()), server.GetChanged()...))),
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
		server := &registryv1.Container{Project: h.GetProject(), Name: name, Target: target, State: absent}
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
	if place.GetTarget() != "" {
		if _, err := h.knownEngine(place.GetTarget()); err != nil {
			return nil, err
		}
	}
	home := func(name string) string { return cmp.Or(place.GetTarget(), h.ownTarget(name)) }
	expected := map[string][]string{cmp.Or(place.GetTarget(), localTarget): nil}
	for _, server := range h.GetTargets() {
		if name := server.GetName(); server.GetServer() {
			expected[home(name)] = append(expected[home(name)], name)
		}
	}
	for _, started := range h.started {
		if engine := h.engineAt(started); engine != nil && place.GetTarget() == "" {
			expected[engine.GetName()] = append(expected[engine.GetName()], started.Name)
		}
	}
	servers := slices.DeleteFunc(s.surveyAll(ctx, h, "", expected), func(c *registryv1.Container) bool {
		belongs := projects.TargetIn(h.Library, c.GetName()).GetServer() && c.GetTarget() == home(c.GetName())
		return c.GetState() == absent && !belongs || !access.Sees(access.From(ctx), h.GetProject(), h.team(c.GetName()))
	})
	return &registryv1.ListServersResponse{Servers: servers}, nil
}

// surveyAll asks each target that is a key of expected, all at the same time.
func (s *Service) surveyAll(
	ctx context.Context,
	h projectServers,
	only string,
	expected map[string][]string,
) (servers []*registryv1.Container) {
	var asking sync.WaitGroup
	var mu sync.Mutex
	for target, names := range expected {
		asking.Go(func() {
			found := s.survey(ctx, h, target, only, names...)
			mu.Lock()
			defer mu.Unlock()
			servers = append(servers, found...)
		})
	}
	asking.Wait()
	slices.SortFunc(servers, func(a, b *registryv1.Container) int {
		return cmp.Or(cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetTarget(), b.GetTarget()))
	})
	return servers
}

// containersOf describes a server on each of the targets, with the first target's first.
func (s *Service) containersOf(ctx context.Context, h projectServers, name string, targets ...string) []*registryv1.Container {
	expected := map[string][]string{}
	for _, target := range targets {
		expected[target] = []string{name}
	}
	all := s.surveyAll(ctx, h, name, expected)
	slices.SortStableFunc(all, func(a, b *registryv1.Container) int {
		return slices.Index(targets, a.GetTarget()) - slices.Index(targets, b.GetTarget())
	})
	return all
}

func (s *Service) oneServer(
	ctx context.Context,
	place *registryv1.Place,
	name string,
) (*registryv1.ListServersResponse, error) {
	h, err := s.openServer(ctx, place, name)
	if err != nil {
		return nil, err
	}
	targets := []string{place.GetTarget()}
	if place.GetTarget() == "" {
		targets = append([]string{h.ownTarget(name)}, h.startedOn(name)...)
	}
	inFiles := projects.TargetIn(h.Library, name) != nil
	servers := slices.DeleteFunc(s.containersOf(ctx, h, name, targets...), func(c *registryv1.Container) bool {
		mayExist := c.GetState() == unknown && slices.Contains(h.startedOn(name), c.GetTarget())
		return c.GetBundleDigest() == "" && !mayExist && (!inFiles || c.GetTarget() != targets[0])
	})
	if len(servers) == 0 {
		var names []string
		for _, target := range h.GetTargets() {
			if access.Sees(access.From(ctx), h.GetProject(), h.team(target.GetName())) {
				names = append(names, target.GetName())
			}
		}
		return nil, status.Errorf(codes.NotFound, "there is no server %q%s", name, suggest.Hint(name, names))
	}
	response := &registryv1.ListServersResponse{Servers: servers}
	response.GateId, err = s.newestGate(ctx, h.GetProject(), name)
	if s.Keys.CanSign() {
		key, keyErr := s.Keys.PublicPEM()
		response.TrustedKey, err = string(key), errors.Join(err, keyErr)
	}
	return response, err
}

// newestGate is empty unless the server has passed a whole gate for shipping.
func (s *Service) newestGate(ctx context.Context, project, name string) (string, error) {
	passed, err := s.Store.ListPassedGates(ctx, project, int32(gatev1.Verdict_VERDICT_PASSED), name)
	for _, gate := range passed {
		r := &gatev1.GateRequest{}
		if err := proto.Unmarshal(gate.Request, r); err != nil {
			return "", err
		}
		whole := !r.GetToolsOnly() && !r.GetCheck() && len(r.GetOnly())+len(r.GetOnlyFiles()) == 0
		if r.GetName() != name || !r.GetToShip() || !whole {
			continue
		}
		if gate.Verdict.Valid {
			return gate.ID, nil
		}
		// A gate that had problems has no verdict.
		if _, report, _ := s.Gates.DecidedGate(ctx, gate.ID); report.GetVerdict() == gatev1.Verdict_VERDICT_PASSED {
			return gate.ID, nil
		}
	}
	return "", err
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
