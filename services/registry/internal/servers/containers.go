package servers

import (
	"context"
	"encoding/hex"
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

// RunServer starts a gate's bundle in a container, or says how it would.
func (s *Service) RunServer(ctx context.Context, request *registryv1.RunServerRequest) (*registryv1.RunServerResponse, error) {
	response, err := s.runServer(ctx, request, false)
	return response.GetResult(), err
}

func checkRun(request *registryv1.RunServerRequest) error {
	switch hash, err := hex.DecodeString(request.GetTokenSha256()); {
	case !request.GetDryRun() && (err != nil || len(hash) != 32):
		return status.Error(codes.InvalidArgument, "token_sha256 must be the SHA-256 of the clients' token, in hex")
	case request.GetPort() < 0 || request.GetPort() > 65535:
		return status.Errorf(codes.InvalidArgument, "the port must be from 1 to 65535, not %d", request.GetPort())
	case !slices.Contains([]string{"", "bridge", "host"}, request.GetNetwork()):
		return status.Errorf(codes.InvalidArgument, "the network is bridge or host, not %.100q", request.GetNetwork())
	}
	return nil
}

func (s *Service) runServer(
	ctx context.Context,
	request *registryv1.RunServerRequest,
	autoRun bool,
) (*runnerv1.StartResponse, error) {
	if err := checkRun(request); err != nil {
		return nil, err
	}
	c, err := s.cargo(ctx, request.GetGateId())
	if err == nil && !autoRun {
		err = s.refuseAutoRun(c.request.GetProject(), c.report.GetName())
	}
	if err != nil {
		return nil, err
	}
	_, berth, err := s.berth(
		ctx,
		&registryv1.Place{Project: c.request.GetProject(), SourceDigest: c.request.GetSourceDigest(), Target: request.GetTarget()},
		c.report.GetName(),
	)
	if err != nil {
		return nil, err
	}
	key, err := s.Keys.PublicPEM()
	if err != nil {
		return nil, err
	}
	start := &runnerv1.StartRequest{
		Berth:        berth,
		Options:      request,
		Files:        c.files,
		BundleDigest: c.report.GetBundleDigest(),
		TrustedKey:   string(key),
		AutoRun:      autoRun,
	}
	if !request.GetDryRun() {
		// First, so that no container can have started without an entry.
		err = s.record(ctx, "server.run", berth.GetProject(), c.report.GetRelease().GetTeam(), berth.GetName(), map[string]any{
			"bundle": start.GetBundleDigest(), "gate": request.GetGateId(), "target": berth.GetTarget().GetName(),
		})
	}
	if err != nil {
		return nil, err
	}
	return s.Containers.Start(ctx, start)
}

// changeable finds a container that the API may stop or delete.
func (s *Service) changeable(
	ctx context.Context,
	place *registryv1.Place,
	name string,
) (h projectServers, berth *runnerv1.Berth, err error) {
	if h, berth, err = s.berth(ctx, place, name); err == nil {
		err = s.refuseAutoRun(h.GetProject(), name)
	}
	return h, berth, err
}

// StopServer keeps the container, and so its logs.
func (s *Service) StopServer(
	ctx context.Context,
	request *registryv1.StopServerRequest,
) (*registryv1.StopServerResponse, error) {
	h, berth, err := s.changeable(ctx, request.GetPlace(), request.GetName())
	if err == nil {
		_, err = s.Containers.Stop(ctx, &runnerv1.StopRequest{Berth: berth})
	}
	if err == nil {
		err = s.record(
			ctx,
			"server.stopped",
			h.GetProject(),
			h.team(berth.GetName()),
			berth.GetName(),
			map[string]any{"target": berth.GetTarget().GetName()},
		)
	}
	if err != nil {
		return nil, err
	}
	return &registryv1.StopServerResponse{Container: s.survey(ctx, h, berth, berth.GetName())[0]}, nil
}

// DeleteServer removes a server's container and image, and the server itself if it was put.
func (s *Service) DeleteServer(
	ctx context.Context,
	request *registryv1.DeleteServerRequest,
) (*registryv1.DeleteServerResponse, error) {
	h, berth, err := s.changeable(ctx, request.GetPlace(), request.GetName())
	if err != nil {
		return nil, err
	}
	items, err := s.Store.ListPutItems(ctx, h.GetProject())
	if err != nil {
		return nil, err
	}
	item, put := projects.FindItem(items, projects.ServerItem, berth.GetName())
	now, response := s.survey(ctx, h, berth, berth.GetName())[0], &registryv1.DeleteServerResponse{}
	switch {
	case now.GetState() == unknown && put:
		response.Steps = []string{fmt.Sprintf("leave any container on target %s, whose engine does not answer", now.GetTarget())}
	case now.GetState() == unknown:
		return nil, status.Errorf(codes.Unavailable, "nothing was deleted: %s", now.GetReason())
	case now.GetState() != absent:
		response.Steps = []string{
			fmt.Sprintf(
				"remove the container of %s on target %s, with its logs and its image %s",
				now.GetName(),
				now.GetTarget(),
				now.GetImage(),
			),
		}
	case !put:
		return nil, status.Errorf(
			codes.NotFound,
			"%s has no container on target %s, and was not made through the API; a server in the project's folder is deleted there",
			now.GetName(),
			now.GetTarget(),
		)
	}
	if put {
		response.Steps = append(response.Steps, fmt.Sprintf("remove the server %s from project %s", item.Name, item.Project))
	}
	if response.PlanDigest = blobs.Digest([]byte(strings.Join(response.GetSteps(), "\n") + item.Yaml)); request.GetDryRun() {
		return response, nil
	}
	if request.GetPlanDigest() != "" && request.GetPlanDigest() != response.GetPlanDigest() {
		return nil, status.Error(codes.Aborted, "nothing was deleted: the server has changed since the plan was shown")
	}
	if now.GetState() != unknown && now.GetState() != absent {
		if _, err := s.Containers.Remove(ctx, &runnerv1.RemoveRequest{Berth: berth}); err != nil {
			return nil, err
		}
	}
	ctx = context.WithoutCancel(ctx)
	return response, s.Store.Commit(ctx, func(c *store.Change) error {
		c.Audit(
			access.From(ctx).GetName(),
			"server.deleted",
			h.GetProject(),
			h.team(now.GetName()),
			now.GetName(),
			map[string]any{"steps": response.GetSteps()},
		)
		return projects.DropItem(ctx, c, item)
	})
}

const mostLogLines = 10_000

// GetLogs returns the last lines of a server's container.
func (s *Service) GetLogs(ctx context.Context, request *registryv1.GetLogsRequest) (*registryv1.GetLogsResponse, error) {
	if request.GetLines() < 0 || request.GetLines() > mostLogLines {
		return nil, status.Errorf(codes.InvalidArgument, "lines must be from 1 to %d, not %d", mostLogLines, request.GetLines())
	}
	_, berth, err := s.berth(ctx, request.GetPlace(), request.GetName())
	if err != nil {
		return nil, err
	}
	logs, err := s.Containers.Logs(ctx, &runnerv1.LogsRequest{Berth: berth, Lines: request.GetLines()})
	return &registryv1.GetLogsResponse{Lines: logs.GetLines()}, err
}
