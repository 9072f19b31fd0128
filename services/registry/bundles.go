package registry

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
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// GetBundle returns the files of a gate's bundle, with its signed verdict.
func (r *Registry) GetBundle(ctx context.Context, request *registryv1.GetBundleRequest) (*registryv1.GetBundleResponse, error) {
	gate, report, err := r.decidedGate(ctx, request.GetGateId())
	if err != nil {
		return nil, err
	}
	files, err := r.signedFiles(ctx, gate, report, gate.UpdatedAt)
	return &registryv1.GetBundleResponse{Files: files}, err
}

func (r *Registry) decidedGate(ctx context.Context, id string) (store.Gate, *gatev1.Report, error) {
	gate, err := r.store.GetGate(ctx, id)
	if errors.Is(err, pgx.ErrNoRows) || err == nil && !access.Sees(access.From(ctx), gate.Project, gate.Team) {
		return gate, nil, noGate(id)
	}
	report := &gatev1.Report{}
	if err = errors.Join(err, proto.Unmarshal(gate.Report, report)); err == nil &&
		(gate.State != done || report.GetBundleDigest() == "") {
		err = status.Error(codes.FailedPrecondition, "the gate has no verdict on a bundle")
	}
	return gate, report, err
}

// signedFiles never signs a pass of a bundle that has a failure against it.
func (r *Registry) signedFiles(
	ctx context.Context,
	gate store.Gate,
	report *gatev1.Report,
	gatedAt time.Time,
) (list []*bundlerv1.SourceFile, err error) {
	if report.EarlierFailures = nil; report.GetVerdict() == gatev1.Verdict_VERDICT_PASSED {
		refusal, err := r.clearToShip(ctx, report, gate.CreatedAt)
		if refusal != "" {
			err = status.Errorf(codes.FailedPrecondition, "%s passed this gate, and cannot be shipped: %s", report.GetName(), refusal)
		}
		if err != nil {
			return nil, err
		}
	}
	files, err := bundle.Unpack(ctx, r.Blobs, report.GetBundleDigest())
	if err != nil {
		return nil, err
	}
	key, err := r.Keys.Signer()
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	files[attest.File], err = attest.Sign(ctx, key, report, gatedAt)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		list = append(list, &bundlerv1.SourceFile{Path: path, Content: files[path]})
	}
	return list, err
}

// importBundle stores a bundle that a trusted key vouches for, and returns a version with no number yet.
func (r *Registry) importBundle(ctx context.Context, request *registryv1.PromoteRequest) (store.Version, error) {
	files := bundle.FilesOf(request.GetBundle())
	trusted, err := r.Keys.Trust()
	if err != nil {
		return store.Version{}, err
	}
	b, report, err := attest.Verify(ctx, trusted, files)
	if err != nil {
		return store.Version{}, status.Errorf(codes.FailedPrecondition, "the bundle is refused: %v", err)
	}
	v := store.Version{
		Project:   report.GetRelease().GetProject(),
		Name:      b.Server.Name,
		State:     held,
		CreatedAt: attest.GatedAt(files),
	}
	if v.Name != request.GetName() || request.GetProject() != "" && request.GetProject() != v.Project {
		return v, status.Errorf(codes.InvalidArgument, "the bundle is %s of project %s", v.Name, v.Project)
	}
	if token := access.From(ctx); !access.Sees(token, v.Project, report.GetRelease().GetTeam()) {
		return v, outOfScope(token)
	}
	if _, err := files.Store(ctx, r.Blobs); err != nil {
		return v, err
	}
	// A bundle holds no schema or seed, so a sandbox is made from the files that the server has.
	var database *twinv1.Database
	if digest, err := r.store.GetProjectSource(ctx, v.Project); err == nil {
		source := &bundlerv1.Source{}
		if err := r.Blobs.GetMessage(ctx, digest, source); err != nil {
			return v, err
		}
		database = &twinv1.Database{Files: source.GetDatabaseFiles(), SessionRole: b.Database.Role}
	} else if !errors.Is(err, pgx.ErrNoRows) {
		return v, err
	}
	return v, record(&v, report, "", database)
}

func (c *change) numberImport(ctx context.Context, v *store.Version, order int64, actor string) error {
	added, err := c.AddVersion(
		ctx,
		store.AddVersionParams{Project: v.Project, Name: v.Name, RequestOrder: order, CreatedBy: actor},
	)
	serving := &registryv1.Serving{}
	if err := errors.Join(err, proto.Unmarshal(v.Serving, serving)); err != nil {
		return err
	}
	v.Number, v.CreatedBy, v.CreatedAt, serving.Version = added.Number, added.CreatedBy, added.CreatedAt, added.Number
	c.audit(
		actor,
		"bundle.imported",
		v.Project,
		v.Team,
		v.Name,
		map[string]any{"version": v.Number, "bundle": serving.GetBundleDigest(), "verdict": "PASSED"},
	)
	v.Serving, err = proto.Marshal(serving)
	return err
}
