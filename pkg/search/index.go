package search

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrDimensions means that vectors from different models met.
var ErrDimensions = errors.New("the vectors' dimensions differ")

// Index is a frozen set of documents. It never changes, and is safe for concurrent use.
type Index struct {
	layers        []layer
	dimensions    int
	chunks, words int
}

// layer is a segment, less the documents that a later layer replaced.
type layer struct {
	*segment
	replaced []document
}

func (l layer) hides(row int) bool {
	for _, d := range l.replaced {
		if row >= d.first && row < d.first+d.Chunks {
			return true
		}
	}
	return false
}

func (l layer) find(name string) (document, bool) {
	i, found := slices.BinarySearchFunc(
		l.Documents,
		name,
		func(d document, name string) int { return strings.Compare(d.Name, name) },
	)
	if !found || l.hides(l.Documents[i].first) {
		return document{}, false
	}
	return l.Documents[i], true
}

// Open reads what Freeze wrote. It keeps the slices, so the caller must not change them.
func Open(files map[string][]byte) (*Index, error) {
	s, err := openSegment(files)
	if err != nil {
		return nil, err
	}
	index := &Index{layers: []layer{{segment: s}}, dimensions: s.Dimensions, chunks: s.rows}
	for _, d := range s.Documents {
		index.words += d.Words
	}
	return index, nil
}

// With returns an index that also has these chunks' documents, in place of any of the same name.
// It searches just as a freeze of the whole would, and costs only what the new chunks cost.
func (x *Index) With(chunks []Chunk, vectors [][]float32) (*Index, error) {
	if len(chunks) == 0 {
		return x, nil
	}
	files, err := Freeze(chunks, vectors)
	if err != nil {
		return nil, err
	}
	next, err := Open(files)
	if err != nil || x.chunks == 0 {
		return next, err
	}
	if next.dimensions != x.dimensions {
		return nil, fmt.Errorf("%w: the index has %d and the new chunks have %d", ErrDimensions, x.dimensions, next.dimensions)
	}
	next.chunks, next.words = next.chunks+x.chunks, next.words+x.words
	for _, l := range x.layers {
		for _, added := range next.layers[0].Documents {
			if old, found := l.find(added.Name); found {
				l.replaced = append(slices.Clip(l.replaced), old)
				next.chunks, next.words = next.chunks-old.Chunks, next.words-old.Words
			}
		}
		next.layers = append(next.layers, l)
	}
	return next, nil
}

// Dimensions is the size of the vectors, or 0 when there are none.
func (x *Index) Dimensions() int { return x.dimensions }

// Documents returns the documents' names, sorted.
func (x *Index) Documents() []string {
	var names []string
	for _, l := range x.layers {
		for _, d := range l.Documents {
			if !l.hides(d.first) {
				names = append(names, d.Name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// Chunks returns a document's chunks in order, or none if the index lacks it.
func (x *Index) Chunks(document string) ([]Chunk, error) {
	var chunks []Chunk
	for _, l := range x.layers {
		d, _ := l.find(document)
		for i := range d.Chunks {
			chunk, err := l.chunk(d.first + i)
			if err != nil {
				return nil, err
			}
			chunks = append(chunks, chunk)
		}
	}
	return chunks, nil
}

// Vectors returns the unit vectors of a document's chunks, or none if the index has none.
func (x *Index) Vectors(document string) [][]float32 {
	var vectors [][]float32
	for _, l := range x.layers {
		d, _ := l.find(document)
		for i := 0; i < d.Chunks && x.dimensions > 0; i++ {
			vector, data := make([]float32, x.dimensions), l.vector(d.first+i)
			for j := range vector {
				vector[j] = float32(floatAt(data, 4*j))
			}
			vectors = append(vectors, vector)
		}
	}
	return vectors
}

// MeanLength is the mean number of words in a chunk.
func (x *Index) MeanLength() float64 { return float64(x.words) / float64(max(x.chunks, 1)) }
