// Package client finds the server that a command is to work with, and uploads projects to it.
package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

const chunkBytes = 512 << 10

// Upload sends what the registry lacks of a project, and returns the project's digest.
func Upload(ctx context.Context, api registryv1.RegistryServiceClient, project *source.Project) (string, error) {
	encoded, err := blobs.Encode(project.Source)
	if err != nil {
		return "", err
	}
	digest := blobs.Digest(encoded)
	missing, err := api.MissingBlobs(
		ctx,
		&registryv1.MissingBlobsRequest{Digests: append(slices.Collect(maps.Keys(project.Paths)), digest)},
	)
	if err != nil {
		return "", err
	}
	for _, wanted := range missing.GetDigests() {
		if wanted == digest {
			err = send(ctx, api, wanted, bytes.NewReader(encoded))
		} else {
			err = sendFile(ctx, api, wanted, project.Paths[wanted])
		}
		if err != nil {
			return "", err
		}
	}
	return digest, nil
}

// UploadFile sends one file, and returns its digest.
func UploadFile(ctx context.Context, api registryv1.RegistryServiceClient, path string) (string, error) {
	digest, err := source.DigestFile(path)
	if err != nil {
		return "", err
	}
	return digest, sendFile(ctx, api, digest, path)
}

func sendFile(ctx context.Context, api registryv1.RegistryServiceClient, digest, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := send(ctx, api, digest, file); err != nil {
		return fmt.Errorf("upload %s: %w", path, err)
	}
	return nil
}

func send(ctx context.Context, api registryv1.RegistryServiceClient, digest string, content io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := api.UploadBlob(ctx)
	for last := false; err == nil && !last; {
		var chunk []byte
		if chunk, err = io.ReadAll(io.LimitReader(content, chunkBytes)); err == nil {
			last, err = len(chunk) < chunkBytes, stream.Send(&registryv1.UploadBlobRequest{Digest: digest, Chunk: chunk})
		}
	}
	// After io.EOF, receiving gives the reason.
	if err == nil || errors.Is(err, io.EOF) {
		_, err = stream.CloseAndRecv()
	}
	return err
}
