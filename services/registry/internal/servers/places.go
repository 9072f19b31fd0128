package servers

import (
	"cmp"
	"context"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

func placeOf(berth *runnerv1.Berth) store.ServerPlace {
	engine := berth.GetTarget()
	return store.ServerPlace{
		Project: berth.GetProject(), Name: berth.GetName(),
		Target: engine.GetName(), Host: engine.GetHost(), Context: engine.GetContext(),
	}
}

// engineAt is the engine that a server was once started on, or nil if its address is not known.
// Where the target's name has stood for another address too, this one is named TARGET@ADDRESS.
func (h projectServers) engineAt(place store.ServerPlace) *bundlerv1.DockerTarget {
	address := place.Host + place.Context
	declared, _ := h.engine(place.Target) // It may have been removed.
	if address == "" || address == declared.GetHost()+declared.GetContext() {
		return declared
	}
	engine := &bundlerv1.DockerTarget{Name: place.Target, Host: place.Host, Context: place.Context}
	if declared != nil || slices.ContainsFunc(h.started, func(other store.ServerPlace) bool {
		return other.Target == place.Target && !slices.Contains([]string{"", address}, other.Host+other.Context)
	}) {
		engine.Name += "@" + address
	}
	return engine
}

// knownEngine also finds one that shipyard.yaml no longer has. Nothing new is run on such a one.
func (h projectServers) knownEngine(target string) (*bundlerv1.DockerTarget, error) {
	for _, place := range h.started {
		if engine := h.engineAt(place); engine != nil && engine.GetName() == target {
			return engine, nil
		}
	}
	return h.engine(target)
}

func (h projectServers) ownTarget(name string) string {
	return cmp.Or(projects.TargetIn(h.Library, name).GetDockerTarget(), localTarget)
}

// startedOn lists the targets that a server was started on.
func (h projectServers) startedOn(name string) (targets []string) {
	for _, place := range h.started {
		if engine := h.engineAt(place); place.Name == name && engine != nil {
			targets = append(targets, engine.GetName())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(targets)))
}

// forget drops a target from those that a server was started on.
func (h projectServers) forget(ctx context.Context, c *store.Change, name, target string) error {
	for _, place := range h.started {
		if place.Name == name && h.engineAt(place).GetName() == target {
			if err := c.DropServerPlace(ctx, store.DropServerPlaceParams(place)); err != nil {
				return err
			}
		}
	}
	return nil
}
