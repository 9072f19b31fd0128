package files_test

import (
	"bytes"
	"context"
	"io"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/files"
	rt "github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
)

// An upload is a client's stream of chunks.
type upload struct {
	registryv1.RegistryService_UploadBlobServer
	ctx    context.Context
	digest string
	chunks [][]byte
}

func (u *upload) Context() context.Context                          { return u.ctx }
func (u *upload) SendAndClose(*registryv1.UploadBlobResponse) error { return nil }

func (u *upload) Recv() (*registryv1.UploadBlobRequest, error) {
	if len(u.chunks) == 0 {
		return nil, io.EOF
	}
	next := &registryv1.UploadBlobRequest{Digest: u.digest, Chunk: u.chunks[0]}
	u.chunks = u.chunks[1:]
	return next, nil
}

func TestAnUploadIsKeptOnlyIfItMatchesItsDigest(t *testing.T) {
	w, ctx := rt.New(t), t.Context()
	s := &files.Service{Store: w.Store, Blobs: w.Blobs}
	content := bytes.Repeat([]byte("a seed "), blobs.ChunkBytes/3)
	digest := blobs.Digest(content)
	send := func(content []byte) (missing bool, err error) {
		err = s.UploadBlob(&upload{ctx: ctx, digest: digest, chunks: slices.Collect(slices.Chunk(content, 100_000))})
		answer, askErr := s.MissingBlobs(ctx, &registryv1.MissingBlobsRequest{Digests: []string{digest}})
		rt.Must(t, askErr)
		return len(answer.GetDigests()) == 1, err
	}
	if missing, err := send(content[1:]); !missing || status.Code(err) != codes.InvalidArgument {
		t.Fatalf("a file that lacks a byte gives %v, and whether it is missing is %t", err, missing)
	}
	if missing, err := send(content); missing || err != nil {
		t.Fatalf("the whole file gives %v, and whether it is missing is %t", err, missing)
	}
	var stored []byte
	for number, last := int32(0), false; !last; number++ {
		read, err := s.ReadBlob(ctx, &registryv1.ReadBlobRequest{Digest: digest, Chunk: number})
		rt.Must(t, err)
		stored, last = append(stored, read.GetChunk()...), read.GetLast()
	}
	if !bytes.Equal(stored, content) {
		t.Errorf("%d bytes became %d others", len(content), len(stored))
	}
}
