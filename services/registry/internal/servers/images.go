package servers

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A cargo is a bundle that may leave as an image.
type cargo struct {
	request *gatev1.GateRequest
	report  *gatev1.Report
	files   []*bundlerv1.SourceFile
}

// cargo makes the checks that the container will make. Its verdict has no time, so that gating the
// same files again gives the same image.
func (s *Service) cargo(ctx context.Context, gateID string) (c cargo, err error) {
	gate, report, err := s.Gates.DecidedGate(ctx, gateID)
	if err != nil {
		return c, err
	}
	c = cargo{request: &gatev1.GateRequest{}, report: report}
	if err := proto.Unmarshal(gate.Request, c.request); err != nil {
		return c, err
	}
	if !c.request.GetToShip() {
		return c, status.Error(codes.FailedPrecondition, "the gate was started without to_ship")
	}
	if c.files, err = s.Gates.SignedFiles(ctx, gate, report, time.Time{}); err != nil {
		return c, err
	}
	trusted, err := s.Keys.Trust()
	if err != nil {
		return c, err
	}
	b, _, err := attest.Verify(ctx, trusted, bundle.FilesOf(c.files))
	if err != nil {
		return c, status.Errorf(codes.FailedPrecondition, "no image is made: %v", err)
	}
	for _, agent := range b.Agents {
		if model := agent.Models[0].Name; modelname.IsDummy(model) {
			return c, status.Errorf(
				codes.FailedPrecondition,
				"no image is made: %s was played by %s, and a dummy's verdict is good for a sandbox only",
				agent.Name,
				model,
			)
		}
	}
	return c, nil
}

// record audits what happened outside the database, even if the client has gone by now.
func (s *Service) record(ctx context.Context, action, project, team, subject string, detail map[string]any) error {
	return s.Store.Commit(context.WithoutCancel(ctx), func(c *store.Change) error {
		c.Audit(access.From(ctx).GetName(), action, project, team, subject, detail)
		return nil
	})
}

// BuildImage sends an image's archive, or pushes it.
func (s *Service) BuildImage(
	request *registryv1.BuildImageRequest,
	stream registryv1.ShipService_BuildImageServer,
) (err error) {
	ctx, token := stream.Context(), access.From(stream.Context())
	build, action := &bundlerv1.BuildRequest{
		Reference: request.GetReference(),
		Code:      request.GetCode(),
		Output:    bundlerv1.ImageOutput_IMAGE_OUTPUT_ARCHIVE,
	}, "image.built"
	if request.GetPush() {
		if build.Output, action = bundlerv1.ImageOutput_IMAGE_OUTPUT_REGISTRY,
			"image.pushed"; !access.Has(token, access.Admin) {
			return status.Errorf(
				codes.PermissionDenied,
				"a push uses the server's sign-in to the registry, so it needs the admin role, which token %q does not have",
				token.GetName(),
			)
		}
	}
	var c cargo
	if request.GetRuntime() == (request.GetGateId() != "") {
		return status.Error(codes.InvalidArgument, "an image is of either a gate_id or the runtime")
	} else if !request.GetRuntime() {
		if c, err = s.cargo(ctx, request.GetGateId()); err != nil {
			return err
		}
	}
	build.Project, build.Files = c.request.GetProject(), c.files
	built, err := s.Images.Build(ctx, build)
	for err == nil {
		var message *bundlerv1.BuildResponse
		if message, err = built.Recv(); message.GetImage() != nil {
			err = s.record(ctx, action, build.GetProject(), c.report.GetRelease().GetTeam(), c.report.GetName(), map[string]any{
				"image": message.GetImage().GetReference(), "digest": message.GetImage().GetDigest(),
				"bundle": c.report.GetBundleDigest(),
			})
		}
		if err == nil {
			err = stream.Send(&registryv1.BuildImageResponse{Image: message.GetImage(), Chunk: message.GetChunk()})
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
