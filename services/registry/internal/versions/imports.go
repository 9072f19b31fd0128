package versions

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// importBundle stores a bundle that a trusted key vouches for, and returns a version with no number yet.
func (s *Service) importBundle(ctx context.Context, request *registryv1.PromoteRequest) (store.Version, error) {
	files := bundle.FilesOf(request.GetBundle())
	trusted, err := s.Keys.Trust()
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
		State:     Held,
		CreatedAt: attest.GatedAt(files),
	}
	if v.Name != request.GetName() || request.GetProject() != "" && request.GetProject() != v.Project {
		return v, status.Errorf(codes.InvalidArgument, "the bundle is %s of project %s", v.Name, v.Project)
	}
	if token := access.From(ctx); !access.Sees(token, v.Project, report.GetRelease().GetTeam()) {
		return v, scope.OutOfScope(token)
	}
	if _, err := files.Store(ctx, s.Blobs); err != nil {
		return v, err
	}
	// A bundle holds no schema or seed, so a sandbox is made from the files that the server has.
	var database *twinv1.Database
	if digest, err := s.Store.GetProjectSource(ctx, v.Project); err == nil {
		source := &bundlerv1.Source{}
		if err := s.Blobs.GetMessage(ctx, digest, source); err != nil {
			return v, err
		}
		database = project.ConfigOf(source).TwinDatabase(source.GetDatabaseFiles())
		database.SessionRole = b.Database.Role
	} else if !errors.Is(err, pgx.ErrNoRows) {
		return v, err
	}
	return v, record(&v, report, "", database)
}

func numberImport(ctx context.Context, c *store.Change, v *store.Version, order int64, actor string) error {
	added, err := c.AddVersion(
		ctx,
		store.AddVersionParams{Project: v.Project, Name: v.Name, RequestOrder: order, CreatedBy: actor},
	)
	serving := &registryv1.Serving{}
	if err := errors.Join(err, proto.Unmarshal(v.Serving, serving)); err != nil {
		return err
	}
	v.Number, v.CreatedBy, v.CreatedAt, serving.Version = added.Number, added.CreatedBy, added.CreatedAt, added.Number
	c.Audit(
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
