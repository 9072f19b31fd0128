package files

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

const largestBlob = 4 << 30

// MissingBlobs says which files have to be uploaded.
func (s *Service) MissingBlobs(
	ctx context.Context,
	request *registryv1.MissingBlobsRequest,
) (*registryv1.MissingBlobsResponse, error) {
	stored, err := s.Store.TouchBlobs(ctx, request.GetDigests())
	slices.Sort(stored)
	return &registryv1.MissingBlobsResponse{
		Digests: slices.DeleteFunc(slices.Clone(request.GetDigests()), func(digest string) bool {
			_, found := slices.BinarySearch(stored, digest)
			return found
		}),
	}, err
}

// UploadBlob stores one file.
func (s *Service) UploadBlob(stream registryv1.RegistryService_UploadBlobServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if first.GetDigest() == "" {
		return status.Error(codes.InvalidArgument, "the first message needs the file's digest")
	}
	total := 0
	err = s.Blobs.Write(stream.Context(), first.GetDigest(), &blobs.Chunks{Rest: first.GetChunk(), Next: func() ([]byte, error) {
		message, err := stream.Recv()
		if total += len(message.GetChunk()); total > largestBlob {
			return nil, status.Errorf(codes.InvalidArgument, "the file is larger than the limit of %d GiB", largestBlob>>30)
		}
		return message.GetChunk(), err
	}})
	if errors.Is(err, blobs.ErrMismatch) {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	if err != nil {
		return err
	}
	return stream.SendAndClose(&registryv1.UploadBlobResponse{})
}
