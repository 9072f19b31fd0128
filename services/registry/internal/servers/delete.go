package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A deletion is what DeleteServer would do.
type deletion struct {
	steps []string
	// remove has the targets with a container, and forget those that will not be asked about the server again.
	remove, forget []string
}

// planDeletion goes on asking an engine that does not answer, unless a person names it as the one to give up.
func (h projectServers) planDeletion(containers []*registryv1.Container, named string, put bool) (d deletion, err error) {
	for _, now := range containers {
		name, target := now.GetName(), now.GetTarget()
		started := slices.Contains(h.startedOn(name), target)
		isHome := projects.TargetIn(h.Library, name) != nil && target == h.ownTarget(name)
		switch state := now.GetState(); {
		case state == absent:
			d.forget = append(d.forget, target)
		case state != unknown:
			const step = "remove the container of %s on target %s, with its logs and its image %s"
			d.steps = append(d.steps, fmt.Sprintf(step, name, target, now.GetImage()))
			d.remove, d.forget = append(d.remove, target), append(d.forget, target)
		case put:
			d.steps = append(d.steps, fmt.Sprintf("leave any container on target %s, whose engine does not answer", target))
		case target == named && started && !isHome:
			const step = "stop looking for %s on target %s, whose engine does not answer, and leave any container there"
			d.steps, d.forget = append(d.steps, fmt.Sprintf(step, name, target)), append(d.forget, target)
		default:
			return d, status.Errorf(codes.Unavailable, "nothing was deleted: %s (target %s)", now.GetReason(), target)
		}
	}
	return d, nil
}

// DeleteServer removes a server's containers and images, and the server itself if it was put.
func (s *Service) DeleteServer(
	ctx context.Context,
	request *registryv1.DeleteServerRequest,
) (*registryv1.DeleteServerResponse, error) {
	name, named := request.GetName(), request.GetPlace().GetTarget()
	h, err := s.openServer(ctx, request.GetPlace(), name)
	if err := cmp.Or(err, s.refuseAutoRun(h.GetProject(), name)); err != nil {
		return nil, err
	}
	items, err := s.Store.ListPutItems(ctx, h.GetProject())
	if err != nil {
		return nil, err
	}
	item, put := projects.FindItem(items, projects.ServerItem, name)
	targets := []string{cmp.Or(named, h.ownTarget(name))}
	if put || named == "" {
		targets = slices.Concat(targets, []string{h.ownTarget(name)}, h.startedOn(name))
	}
	plan, err := h.planDeletion(s.containersOf(ctx, h, name, targets...), named, put)
	if err != nil {
		return nil, err
	}
	if put {
		plan.steps = append(plan.steps, fmt.Sprintf("remove the server %s from project %s", item.Name, item.Project))
	}
	if len(plan.steps) == 0 {
		return nil, status.Errorf(codes.NotFound, "%s has no container on target %s, and was not made through the API; "+
			"a server in the project's folder is deleted there", name, targets[0])
	}
	digest := blobs.Digest([]byte(strings.Join(plan.steps, "\n") + item.Yaml))
	response := &registryv1.DeleteServerResponse{Steps: plan.steps, PlanDigest: digest}
	if request.GetDryRun() {
		return response, nil
	}
	if request.GetPlanDigest() != "" && request.GetPlanDigest() != digest {
		return nil, status.Error(codes.Aborted, "nothing was deleted: the server has changed since the plan was shown")
	}
	for _, target := range plan.remove {
		berth, err := h.berth(target, name)
		if err == nil {
			_, err = s.Containers.Remove(ctx, &runnerv1.RemoveRequest{Berth: berth})
		}
		if err != nil && status.Code(err) != codes.NotFound { // Two targets may be one engine.
			return nil, err
		}
	}
	ctx = context.WithoutCancel(ctx)
	return response, s.Store.Commit(ctx, func(c *store.Change) error {
		c.Audit(access.From(ctx).GetName(), "server.deleted", h.GetProject(), h.team(name), name, map[string]any{"steps": plan.steps})
		err := projects.DropItem(ctx, c, item)
		for _, target := range plan.forget {
			err = errors.Join(err, h.forget(ctx, c, name, target))
		}
		return err
	})
}
