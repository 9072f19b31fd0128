package bundler

import (
	"bufio"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/services/bundler/internal/image"
)

const chunkBytes = 512 << 10

// ImageConfig holds the settings of images.
type ImageConfig = image.Config

// Images implements the API that builds them.
type Images struct {
	bundlerv1.UnimplementedImageServiceServer
	Config ImageConfig
}

// Build takes the verdict on trust: the registry checks it, and the container does again at start.
func (i Images) Build(request *bundlerv1.BuildRequest, stream bundlerv1.ImageService_BuildServer) error {
	ctx := stream.Context()
	plan, err := i.Config.Plan(ctx, request.GetProject(), bundle.FilesOf(request.GetFiles()), request.GetReference())
	if err == nil {
		err = plan.AddCode(request.GetCode())
	}
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	first := &bundlerv1.BuildResponse{Image: &bundlerv1.Image{Reference: plan.Reference.String(), Architecture: plan.Architecture}}
	push := request.GetOutput() == bundlerv1.ImageOutput_IMAGE_OUTPUT_REGISTRY
	switch {
	case request.GetOutput() == bundlerv1.ImageOutput_IMAGE_OUTPUT_UNSPECIFIED:
		return stream.Send(first)
	case push && !plan.NamesRegistry():
		return status.Errorf(
			codes.InvalidArgument,
			"%s names no registry to push to; give one with --tag or SHIPYARD_IMAGE_NAME, as in registry.example.com/%[1]s",
			plan.Reference,
		)
	}
	built, err := plan.Build(ctx)
	if err != nil {
		return err
	}
	digest, err := built.Digest()
	if first.Image.Digest = digest.String(); err == nil && push {
		err = plan.Push(ctx, built)
	}
	if err == nil {
		err = stream.Send(first)
	}
	if err != nil || push {
		return err
	}
	chunks := bufio.NewWriterSize(chunkWriter{stream}, chunkBytes)
	return errors.Join(plan.Archive(built, chunks), chunks.Flush())
}

type chunkWriter struct {
	stream bundlerv1.ImageService_BuildServer
}

func (w chunkWriter) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, chunkBytes) {
		if err := w.stream.Send(&bundlerv1.BuildResponse{Chunk: slices.Clone(chunk)}); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
