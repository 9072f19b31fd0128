package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Models are a pipeline's embedding and chat models.
type Models interface {
	// Embed returns one vector for each text, in order.
	Embed(ctx context.Context, texts []string) ([][]float32, error)
	Ask(ctx context.Context, system, user string) (string, error)
}

// Searcher is a store of chunks. *Index is one.
type Searcher interface {
	Search(Query) ([]Hit, error)
}

// SearcherFunc makes a Searcher of a function, which may hold a context.
type SearcherFunc func(Query) ([]Hit, error)

// Search calls f.
func (f SearcherFunc) Search(q Query) ([]Hit, error) { return f(q) }

// Pipeline is what happens around a store's search.
type Pipeline struct {
	Embedded bool     // The store has vectors, so queries are embedded.
	Stages   []string // Any of Stages. They run in that order, however they are listed.
	MinScore float64  // A query may raise this floor, but not lower it.
}

// Run answers a query's text. models may be nil if the pipeline needs none.
// A model's error is returned, wrapped: an answer from keywords alone would hide an outage.
func (p Pipeline) Run(ctx context.Context, store Searcher, models Models, q Query) ([]Hit, error) {
	if err := cmp.Or(q.Check(), p.Check()); err != nil {
		return nil, err
	}
	embeds := p.Embedded && q.Mode != Keywords
	if models == nil && (embeds || len(p.Stages) > 0) {
		return nil, errors.New("the pipeline needs a model, and has none")
	}
	q.MinScore = max(q.MinScore, p.MinScore)
	texts, err := p.phrasings(ctx, store, models, q)
	if err != nil {
		return nil, err
	}
	vectors := make([][]float32, len(texts))
	if embeds {
		if vectors, err = Embed(ctx, models, texts); err != nil {
			return nil, err
		}
	}
	var hits []Hit
	for i, text := range texts {
		one := q
		one.Text, one.Vector = text, vectors[i]
		found, err := store.Search(one)
		if err != nil {
			return nil, err
		}
		hits = append(hits, found...)
	}
	hits = Best(distinct(hits), cmp.Or(q.TopK, DefaultTopK))
	if slices.Contains(p.Stages, Compress) {
		return compress(ctx, models, q.Text, hits)
	}
	return hits, nil
}

// Check reports a stage that does not exist.
func (p Pipeline) Check() error {
	for _, stage := range p.Stages {
		if !slices.Contains(Stages, stage) {
			return fmt.Errorf("there is no stage %q; the stages are %s", stage, strings.Join(Stages, ", "))
		}
	}
	return nil
}

// Embed calls the model and checks that it answered for every text.
func Embed(ctx context.Context, models Models, texts []string) ([][]float32, error) {
	vectors, err := models.Embed(ctx, texts)
	if err != nil {
		return nil, fmt.Errorf("embedding: %w", err)
	}
	if len(vectors) != len(texts) || slices.ContainsFunc(vectors, func(v []float32) bool { return len(v) == 0 }) {
		return nil, fmt.Errorf("embedding: the model did not return a vector for each of %d texts", len(texts))
	}
	return vectors, nil
}

// distinct keeps each chunk once, with its best score.
func distinct(hits []Hit) []Hit {
	slices.SortFunc(hits, func(a, b Hit) int {
		return cmp.Or(compareChunks(a.Chunk, b.Chunk), cmp.Compare(b.Score, a.Score))
	})
	return slices.CompactFunc(hits, func(a, b Hit) bool { return compareChunks(a.Chunk, b.Chunk) == 0 })
}
