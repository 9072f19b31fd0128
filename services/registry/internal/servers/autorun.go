package servers

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/gates"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// AutoRunner is the operator's way to start servers, and is no part of the API: a deployer can push
// files, and must not be able to start containers with them.
type AutoRunner interface {
	// HoldAutoRun lists the auto_run servers of uploaded files. From then on the API cannot change them.
	HoldAutoRun(ctx context.Context, files *gatev1.GateRequest) ([]string, error)
	// AutoRun gates one of them and runs it. The token is empty unless a new one was made.
	AutoRun(ctx context.Context, files *gatev1.GateRequest, name string) (server *registryv1.Container, token string, err error)
}

// HoldAutoRun implements AutoRunner.
func (s *Service) HoldAutoRun(ctx context.Context, files *gatev1.GateRequest) (names []string, err error) {
	library, err := s.Projects.Describe(ctx, files.GetSourceDigest())
	for _, target := range library.GetTargets() {
		if target.GetAutoRun() {
			names = append(names, target.GetName())
			s.autoRun.Store([2]string{files.GetProject(), target.GetName()}, true)
		}
	}
	return names, err
}

func (s *Service) refuseAutoRun(project, name string) error {
	if _, held := s.autoRun.Load([2]string{project, name}); held {
		return status.Errorf(
			codes.FailedPrecondition,
			"%s has auto_run, so the API cannot change it; change its file and start shipyard up again",
			name,
		)
	}
	return nil
}

// AutoRun implements AutoRunner. It plays only the folder's own files, with nothing that was put.
func (s *Service) AutoRun(ctx context.Context, files *gatev1.GateRequest, name string) (*registryv1.Container, string, error) {
	ctx = access.With(ctx, &registryv1.Token{Name: "auto_run", Roles: []string{access.Admin}})
	request, run := proto.CloneOf(files), &registryv1.RunServerRequest{}
	request.Name, request.ToShip = name, true
	outcome, err := s.Gates.PlayGate(ctx, func(c *store.Change) (_ string, err error) {
		run.GateId, err = gates.CreateGate(ctx, c, request, "")
		return run.GetGateId(), err
	})
	switch {
	case err != nil:
		return nil, "", err
	case len(outcome.Problems) > 0:
		return nil, "", errors.New("it has problems, which shipyard validate shows")
	case outcome.Report.GetVerdict() != gatev1.Verdict_VERDICT_PASSED:
		return nil, "", fmt.Errorf("it did not pass its gate: %s", outcome.Report.GetReason())
	}
	token := apiclient.NewServerToken()
	run.TokenSha256 = apiclient.HashServerToken(token)
	started, err := s.runServer(ctx, run, true)
	if !started.GetTookToken() {
		token = ""
	}
	return started.GetResult().GetContainer(), token, err
}
