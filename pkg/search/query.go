package search

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Limits of one search.
const (
	DefaultTopK   = 5
	MaxTopK       = 1000
	MaxQueryBytes = 16 << 10
)

// hybridVectorShare is the cosine's part of a hybrid score.
const hybridVectorShare = 0.5

// ErrQuery means that the query is at fault, not the index or a model.
var ErrQuery = errors.New("invalid query")

// Mode says what a score is made of.
type Mode int

const (
	// Default is Hybrid when the query has both text and a vector, and otherwise uses the one that it has.
	Default Mode = iota
	// Keywords scores by BM25, as a share of the most that the query's terms could score.
	Keywords
	// Vectors scores by cosine, with 0 for less.
	Vectors
	// Hybrid scores by a weighted mean of the two.
	Hybrid
)

// Query is one search.
type Query struct {
	Text      string
	Vector    []float32
	TopK      int // 0 means DefaultTopK.
	MinScore  float64
	Documents []string // Names or globs; none means all.
	Mode      Mode
}

// Hit is a chunk that was found. Its score is above 0 and at most 1, and does not depend on the other hits.
type Hit struct {
	Chunk
	Score float64 `json:"score"`
}

// Plan is a checked query, in the form that every store scores by.
type Plan struct {
	Terms       []string
	Unit        []float32 // Nil when vectors play no part.
	VectorShare float64
	TopK        int
}

// Check reports what is wrong with the query, whatever the store.
func (q Query) Check() error {
	switch {
	case strings.TrimSpace(q.Text) == "" && len(q.Vector) == 0:
		return fmt.Errorf("%w: it is empty", ErrQuery)
	case len(q.Text) > MaxQueryBytes:
		return fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrQuery, len(q.Text), MaxQueryBytes)
	case q.TopK < 0 || q.TopK > MaxTopK:
		return fmt.Errorf("%w: top_k is %d, and must be from 1 to %d", ErrQuery, q.TopK, MaxTopK)
	case !(q.MinScore >= 0 && q.MinScore <= 1):
		return fmt.Errorf("%w: min_score is %v, and must be from 0 to 1", ErrQuery, q.MinScore)
	case q.Mode < Default || q.Mode > Hybrid:
		return fmt.Errorf("%w: there is no mode %d", ErrQuery, q.Mode)
	}
	return nil
}

// Plan checks the query against a store whose vectors have these dimensions.
func (q Query) Plan(dimensions int) (Plan, error) {
	if err := q.Check(); err != nil {
		return Plan{}, err
	}
	if len(q.Vector) > 0 && len(q.Vector) != dimensions {
		return Plan{}, fmt.Errorf("%w: the index has %d and the query has %d", ErrDimensions, dimensions, len(q.Vector))
	}
	plan := Plan{TopK: cmp.Or(q.TopK, DefaultTopK), VectorShare: 1}
	if q.Mode != Vectors {
		plan.Terms = Terms(q.Text)
	}
	switch {
	case q.Mode == Keywords || q.Mode == Default && len(q.Vector) == 0:
		plan.VectorShare = 0
		return plan, nil
	case len(q.Vector) == 0:
		return Plan{}, fmt.Errorf("%w: this mode needs an embedding model", ErrQuery)
	case len(plan.Terms) > 0:
		plan.VectorShare = hybridVectorShare
	}
	var err error
	plan.Unit, err = Unit(q.Vector)
	return plan, err
}

// Score fuses a chunk's keyword score with its cosine. It fuses values, not ranks, so that a floor has a meaning.
func (p Plan) Score(keywords, cosine float64) float64 {
	switch {
	case cosine < 0:
		cosine = 0
	case cosine > 1:
		cosine = 1
	}
	return (1-p.VectorShare)*keywords + p.VectorShare*cosine
}

// Admits reports whether a document passes the query's filter.
func (q Query) Admits(document string) bool {
	return len(q.Documents) == 0 || slices.ContainsFunc(q.Documents, func(pattern string) bool {
		return pattern == document || doublestar.MatchUnvalidated(pattern, document)
	})
}

// Best sorts hits by score, then by their place in the documents, and keeps the first k.
func Best(hits []Hit, k int) []Hit {
	slices.SortFunc(hits, func(a, b Hit) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), compareChunks(a.Chunk, b.Chunk))
	})
	return hits[:min(k, len(hits))]
}
