package blobs

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// Remote is the registry's store, as the other services reach it.
func Remote(api registryv1.BlobServiceClient) *Store { return New(remote{api}) }

type remote struct{ api registryv1.BlobServiceClient }

// plain keeps the registry's code from becoming that of the call which needed the file.
func plain(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(status.Convert(err).Message())
}

func (r remote) Has(ctx context.Context, digest string) (bool, error) {
	response, err := r.api.HasBlob(ctx, &registryv1.HasBlobRequest{Digest: digest})
	return response.GetHas(), plain(err)
}

func (r remote) Write(ctx context.Context, digest string, content io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := r.api.WriteBlob(ctx)
	if err != nil {
		return plain(err)
	}
	// After io.EOF, receiving gives the reason.
	err = Split(content, func(_ int32, chunk []byte) error {
		return stream.Send(&registryv1.WriteBlobRequest{Digest: digest, Chunk: chunk})
	})
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	_, err = stream.CloseAndRecv()
	return plain(err)
}

func (r remote) Chunk(ctx context.Context, digest string, number int32) ([]byte, bool, error) {
	response, err := r.api.ReadBlob(ctx, &registryv1.ReadBlobRequest{Digest: digest, Chunk: number})
	return response.GetChunk(), response.GetLast(), plain(err)
}
