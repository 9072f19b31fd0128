package knowledge

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/search"
	"github.com/shipyard-dev/shipyard/services/knowledge/internal/cache"
)

const embedBatch = 32

// embedder sends the model only the texts that the cache has no vector for.
type embedder struct {
	cache    *cache.Cache
	pipeline *knowledgev1.Pipeline
	models   search.Models
}

func (e embedder) key(text string) cache.Key {
	return cache.KeyOf("vector", e.pipeline.GetEmbedding(), e.pipeline.GetEmbeddingDigest(), text)
}

func (e embedder) lacks(c search.Chunk) bool {
	return e.pipeline.GetEmbedding() != "" && e.cache.Get(e.key(c.Embeddable())) == nil
}

// missing counts a document's chunks that need the model, and notes that in the document.
func (e embedder) missing(d *document) int {
	for _, chunk := range d.chunks {
		if e.lacks(chunk) {
			d.embedded++
		}
	}
	return d.embedded
}

// embed fails a document that has a chunk too long for the model. Any other error is the call's.
func (e embedder) embed(ctx context.Context, documents []*document) error {
	err := e.fill(ctx, documents...)
	if status.Code(err) != codes.OutOfRange {
		return err
	}
	for _, d := range documents {
		if err := e.fill(ctx, d); status.Code(err) == codes.OutOfRange {
			d.fail(fmt.Sprintf("it has a chunk that is too long for %s; lower chunk_tokens", e.pipeline.GetEmbedding()))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (e embedder) fill(ctx context.Context, documents ...*document) error {
	var texts []string
	for _, d := range documents {
		for _, chunk := range d.chunks {
			if e.lacks(chunk) {
				texts = append(texts, chunk.Embeddable())
			}
		}
	}
	slices.Sort(texts)
	for batch := range slices.Chunk(slices.Compact(texts), embedBatch) {
		vectors, err := search.Embed(ctx, e.models, batch)
		if err != nil {
			return err
		}
		for i, vector := range vectors {
			if _, err := search.Unit(vector); err != nil {
				return fmt.Errorf("%s answered wrongly: %w", e.pipeline.GetEmbedding(), err)
			}
			value, _ := binary.Append(nil, binary.LittleEndian, vector) // A []float32 always encodes.
			if err := e.cache.Put(e.key(batch[i]), value); err != nil {
				return err
			}
		}
	}
	return nil
}

// vectors returns what embed stored for the chunks, or nil without an embedding model.
func (e embedder) vectors(chunks []search.Chunk) [][]float32 {
	if e.pipeline.GetEmbedding() == "" {
		return nil
	}
	vectors := make([][]float32, len(chunks))
	for i, chunk := range chunks {
		value := e.cache.Get(e.key(chunk.Embeddable()))
		vectors[i] = make([]float32, len(value)/4)
		for j := range vectors[i] {
			vectors[i][j] = math.Float32frombits(binary.LittleEndian.Uint32(value[4*j:]))
		}
	}
	return vectors
}
