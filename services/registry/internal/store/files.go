package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
)

// ErrNoFile means that nothing has that digest.
var ErrNoFile = errors.New("the server has no such file; it was never uploaded, or retention removed it")

// A rejected version's files go with its gate.
const namesInUse = `select convert_to(source_digest, 'UTF8') from projects
	union all select convert_to(yaml, 'UTF8') from put_items
	union all select content from agent_edits
	union all select request || coalesce(report, '') from gates
	union all select convert_to(source_digest, 'UTF8') || coalesce(report, '') || coalesce(serving, '') from versions where state <> 2`

// EachNameInUse streams everything that may name a file, as of one moment.
func (s *Store) EachNameInUse(ctx context.Context, take func([]byte)) error {
	var content []byte
	rows, _ := s.pool.Query(ctx, namesInUse)
	_, err := pgx.ForEachRow(rows, []any{&content}, func() error {
		take(content)
		return nil
	})
	return err
}

// Files is a blobs.Keeper.
type Files struct{ *Queries }

// Has implements blobs.Keeper.
func (f Files) Has(ctx context.Context, digest string) (bool, error) {
	found, err := f.TouchBlobs(ctx, []string{digest})
	return len(found) > 0, err
}

// Write holds no connection while it waits for a slow sender. Retention removes the chunks of an upload that fails.
func (f Files) Write(ctx context.Context, digest string, r io.Reader) error {
	row := AddBlobParams{Digest: digest, Upload: rand.Text()}
	if err := blobs.Split(r, func(number int32, chunk []byte) error {
		if row.Chunks++; number > 0 {
			return f.AddChunk(ctx, row.Upload, number, chunk)
		}
		row.Head = chunk
		return nil
	}); err != nil {
		return err
	}
	return f.AddBlob(ctx, row)
}

// Chunk implements blobs.Keeper.
func (f Files) Chunk(ctx context.Context, digest string, number int32) ([]byte, bool, error) {
	row, err := f.GetChunk(ctx, number, digest)
	if errors.Is(err, pgx.ErrNoRows) {
		err = ErrNoFile
	}
	return row.Data, number >= row.Chunks-1, err
}
