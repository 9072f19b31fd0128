package servers

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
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
	h, berth, err := s.berth(
		ctx,
		&registryv1.Place{Project: c.request.GetProject(), SourceDigest: c.request.GetSourceDigest(), Target: request.GetTarget()},
		c.report.GetName(),
	)
	if err == nil {
		_, err = h.engine(berth.GetTarget().GetName())
	}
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
	if request.GetDryRun() {
		return s.Containers.Start(ctx, start)
	}
	// These come first, so that no container can have started without an entry, or in a place that is not known.
	if err := s.record(ctx, "server.run", berth.GetProject(), c.report.GetRelease().GetTeam(), berth.GetName(), map[string]any{
		"bundle": start.GetBundleDigest(), "gate": request.GetGateId(), "target": berth.GetTarget().GetName(),
	}); err != nil {
		return nil, err
	}
	added, err := s.Store.AddServerPlace(ctx, store.AddServerPlaceParams(placeOf(berth)))
	if err != nil {
		return nil, err
	}
	response, err := s.Containers.Start(ctx, start)
	if added > 0 && status.Code(err) == codes.FailedPrecondition { // Its plan had blockers, so nothing was started.
		_ = s.Store.DropServerPlace(ctx, store.DropServerPlaceParams(placeOf(berth))) // It would only be looked at in vain.
	}
	return response, err
}

// changeable finds a container that the API may stop or start.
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
	return &registryv1.StopServerResponse{Container: s.containersOf(ctx, h, berth.GetName(), berth.GetTarget().GetName())[0]}, nil
}

// StartServer makes the checks of a new run, since the bundle may have failed a critical check meanwhile.
func (s *Service) StartServer(
	ctx context.Context,
	request *registryv1.StartServerRequest,
) (*registryv1.StartServerResponse, error) {
	h, berth, err := s.changeable(ctx, request.GetPlace(), request.GetName())
	if err != nil {
		return nil, err
	}
	name, target := berth.GetName(), berth.GetTarget().GetName()
	now := s.containersOf(ctx, h, name, target)[0]
	switch now.GetState() {
	case unknown:
		return nil, status.Errorf(codes.Unavailable, "nothing was started: %s", now.GetReason())
	case absent:
		return nil, status.Errorf(codes.NotFound, "%s has no container on target %s", name, target)
	}
	gate, err := s.Store.GetGateOfContainer(ctx, h.GetProject(), name, now.GetBundleDigest())
	if err == nil {
		_, err = s.cargo(ctx, gate)
	}
	if errors.Is(err, pgx.ErrNoRows) || status.Code(err) == codes.NotFound {
		err = status.Errorf(codes.FailedPrecondition, "this server does not have the gate of that container; run %s again", name)
	}
	if err == nil {
		detail := map[string]any{"bundle": now.GetBundleDigest(), "gate": gate, "target": target}
		err = s.record(ctx, "server.started", h.GetProject(), h.team(name), name, detail)
	}
	if err != nil {
		return nil, err
	}
	resumed, err := s.Containers.Resume(ctx, &runnerv1.ResumeRequest{Berth: berth, BundleDigest: now.GetBundleDigest()})
	return &registryv1.StartServerResponse{Container: resumed.GetContainer()}, err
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
