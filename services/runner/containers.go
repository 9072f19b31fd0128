package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/runner/internal/container"
)

// Containers implements the API that runs images on targets.
type Containers struct {
	runnerv1.UnimplementedContainerServiceServer
	// Docker is the executable. Empty means the one on the PATH.
	Docker string
	Grants Grants
	Images bundlerv1.ImageServiceClient
	Router modelv1.ModelRouterServiceClient

	// changing has a mutex for each container's name.
	changing sync.Map
}

func (c *Containers) engine(target *bundlerv1.DockerTarget) container.Engine {
	return container.Engine{Executable: c.Docker, Host: target.GetHost(), Context: target.GetContext()}
}

func (c *Containers) lock(berth *runnerv1.Berth) (unlock func()) {
	held, _ := c.changing.LoadOrStore(container.Name(berth.GetProject(), berth.GetName()), &sync.Mutex{})
	held.(*sync.Mutex).Lock()
	return held.(*sync.Mutex).Unlock
}

func (c *Containers) ping(ctx context.Context, target *bundlerv1.DockerTarget) (*registryv1.Target, container.Info) {
	engine := c.engine(target)
	info, err := engine.Info(ctx)
	answer := &registryv1.Target{
		Name:    target.GetName(),
		Address: engine.Address(),
		Answers: err == nil,
		Detail:  fmt.Sprintf("Docker %s on %s", info.ServerVersion, info.Architecture),
	}
	if err != nil {
		answer.Detail = err.Error()
	}
	return answer, info
}

// Ping says whether an engine answers.
func (c *Containers) Ping(ctx context.Context, request *runnerv1.PingRequest) (*runnerv1.PingResponse, error) {
	target, _ := c.ping(ctx, request.GetTarget())
	return &runnerv1.PingResponse{Target: target}, nil
}

// Inspect describes the containers that exist. An error means that the engine did not answer.
func (c *Containers) Inspect(ctx context.Context, request *runnerv1.InspectRequest) (*runnerv1.InspectResponse, error) {
	berth := request.GetBerth()
	engine := c.engine(berth.GetTarget())
	found, err := engine.List(ctx, berth.GetProject(), berth.GetName())
	if err != nil {
		return nil, err
	}
	found = slices.CompactFunc(found, func(a, b *container.Container) bool { return a.Server() == b.Server() })
	response := &runnerv1.InspectResponse{Containers: make([]*runnerv1.Inspected, len(found))}
	var asking sync.WaitGroup
	for i, one := range found {
		asking.Go(func() {
			described := engine.Describe(ctx, one)
			described.Target = berth.GetTarget().GetName()
			described.Changed = append(described.Changed, c.changedModels(ctx, one.Table(bundle.LabelModels))...)
			response.Containers[i] = &runnerv1.Inspected{Container: described, Sources: one.Table(bundle.LabelSources)}
		})
	}
	asking.Wait()
	return response, nil
}

func (c *Containers) existing(ctx context.Context, berth *runnerv1.Berth) (container.Engine, []*container.Container, error) {
	engine := c.engine(berth.GetTarget())
	found, err := engine.List(ctx, berth.GetProject(), berth.GetName())
	if err == nil && (len(found) == 0 || berth.GetName() == "") {
		err = status.Errorf(codes.NotFound, "%s has no container on target %s", berth.GetName(), berth.GetTarget().GetName())
	}
	return engine, found, err
}

// Logs returns a container's last lines.
func (c *Containers) Logs(ctx context.Context, request *runnerv1.LogsRequest) (*runnerv1.LogsResponse, error) {
	engine, found, err := c.existing(ctx, request.GetBerth())
	if err != nil {
		return nil, err
	}
	lines, err := engine.Logs(ctx, found[0].ID, int(cmp.Or(request.GetLines(), 200)))
	return &runnerv1.LogsResponse{Lines: lines}, err
}

// Stop keeps the container.
func (c *Containers) Stop(ctx context.Context, request *runnerv1.StopRequest) (*runnerv1.StopResponse, error) {
	defer c.lock(request.GetBerth())()
	engine, found, err := c.existing(ctx, request.GetBerth())
	for i := 0; i < len(found) && err == nil; i++ {
		err = engine.Stop(ctx, found[i].ID)
	}
	return &runnerv1.StopResponse{}, err
}

// Resume starts a stopped container again.
func (c *Containers) Resume(ctx context.Context, request *runnerv1.ResumeRequest) (*runnerv1.ResumeResponse, error) {
	defer c.lock(request.GetBerth())()
	engine, found, err := c.existing(ctx, request.GetBerth())
	if err != nil {
		return nil, err
	}
	if found[0].Config.Labels[bundle.LabelDigest] != request.GetBundleDigest() {
		return nil, status.Error(codes.Aborted, "nothing was started: the container has been replaced meanwhile")
	}
	now, err := engine.Resume(ctx, found[0])
	if err != nil {
		return nil, err
	}
	now.Target = request.GetBerth().GetTarget().GetName()
	return &runnerv1.ResumeResponse{Container: now}, nil
}

// Remove takes the container's image too.
func (c *Containers) Remove(ctx context.Context, request *runnerv1.RemoveRequest) (*runnerv1.RemoveResponse, error) {
	defer c.lock(request.GetBerth())()
	engine, found, err := c.existing(ctx, request.GetBerth())
	for i := 0; i < len(found) && err == nil; i++ {
		err = engine.Remove(ctx, found[i])
	}
	return &runnerv1.RemoveResponse{}, err
}
