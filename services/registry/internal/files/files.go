package files

import (
	"context"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// mostCached bounds the files of a registry that serves one command. They are kept, so that a large seed is uploaded once.
const mostCached = 5 << 30

// mostForgotten bounds the space of deleted results. One command's Postgres rarely lives to vacuum them.
const mostForgotten = 16 << 20

// takeTurn keeps one command's reads of files on one connection, since a new one costs more than they all do.
func (s *Service) takeTurn() (end func()) {
	if !s.Scratch {
		return func() {}
	}
	s.reading.Lock()
	return s.reading.Unlock
}

// BoundCache empties the tables of a scratch registry that have grown too large.
func (s *Service) BoundCache(ctx context.Context) error {
	forgotten, err := s.Store.GetAttemptBytes(ctx)
	if forgotten > mostForgotten {
		err = s.Store.TruncateGates(ctx)
	}
	if err != nil {
		return err
	}
	bytes, err := s.Store.GetBlobBytes(ctx)
	if bytes > mostCached {
		return s.Store.DropAllBlobs(ctx)
	}
	return err
}

// HasBlob reports whether a file is stored.
func (s *Service) HasBlob(ctx context.Context, request *registryv1.HasBlobRequest) (*registryv1.HasBlobResponse, error) {
	defer s.takeTurn()()
	has, err := s.Blobs.Has(ctx, request.GetDigest())
	return &registryv1.HasBlobResponse{Has: has}, err
}

// WriteBlob stores a file for another service.
func (s *Service) WriteBlob(stream registryv1.BlobService_WriteBlobServer) error {
	first, err := stream.Recv()
	if err == nil {
		err = s.Blobs.Write(stream.Context(), first.GetDigest(), &blobs.Chunks{Rest: first.GetChunk(), Next: func() ([]byte, error) {
			message, err := stream.Recv()
			return message.GetChunk(), err
		}})
	}
	if err != nil {
		return err
	}
	return stream.SendAndClose(&registryv1.WriteBlobResponse{})
}

// ReadBlob returns one chunk of a file.
func (s *Service) ReadBlob(ctx context.Context, request *registryv1.ReadBlobRequest) (*registryv1.ReadBlobResponse, error) {
	defer s.takeTurn()()
	chunk, last, err := store.Files{Queries: s.Store.Queries}.Chunk(ctx, request.GetDigest(), request.GetChunk())
	return &registryv1.ReadBlobResponse{Chunk: chunk, Last: last}, err
}
