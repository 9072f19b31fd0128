package gates

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// GetBundle returns the files of a gate's bundle, with its signed verdict.
func (s *Service) GetBundle(ctx context.Context, request *registryv1.GetBundleRequest) (*registryv1.GetBundleResponse, error) {
	gate, report, err := s.DecidedGate(ctx, request.GetGateId())
	if err != nil {
		return nil, err
	}
	files, err := s.SignedFiles(ctx, gate, report, gate.UpdatedAt)
	return &registryv1.GetBundleResponse{Files: files}, err
}

// DecidedGate finds a gate that the token can see, and that has a verdict on a bundle.
func (s *Service) DecidedGate(ctx context.Context, id string) (store.Gate, *gatev1.Report, error) {
	gate, err := s.Store.GetGate(ctx, id)
	if errors.Is(err, pgx.ErrNoRows) || err == nil && !access.Sees(access.From(ctx), gate.Project, gate.Team) {
		return gate, nil, NoGate(id)
	}
	report := &gatev1.Report{}
	if err = errors.Join(err, proto.Unmarshal(gate.Report, report)); err == nil &&
		(gate.State != Done || report.GetBundleDigest() == "") {
		err = status.Error(codes.FailedPrecondition, "the gate has no verdict on a bundle")
	}
	return gate, report, err
}

// SignedFiles never signs a pass of a bundle that has a failure against it.
func (s *Service) SignedFiles(
	ctx context.Context,
	gate store.Gate,
	report *gatev1.Report,
	gatedAt time.Time,
) (list []*bundlerv1.SourceFile, err error) {
	if report.EarlierFailures = nil; report.GetVerdict() == gatev1.Verdict_VERDICT_PASSED {
		refusal, err := s.ClearToShip(ctx, report, gate.CreatedAt)
		if refusal != "" {
			err = status.Errorf(codes.FailedPrecondition, "%s passed this gate, and cannot be shipped: %s", report.GetName(), refusal)
		}
		if err != nil {
			return nil, err
		}
	}
	files, err := bundle.Unpack(ctx, s.Blobs, report.GetBundleDigest())
	if err != nil {
		return nil, err
	}
	key, err := s.Keys.Signer()
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	files[attest.File], err = attest.Sign(ctx, key, report, gatedAt)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		list = append(list, &bundlerv1.SourceFile{Path: path, Content: files[path]})
	}
	return list, err
}
