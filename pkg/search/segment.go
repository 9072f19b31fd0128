package search

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"sort"
)

// ErrDamaged means that the files are not what Freeze wrote.
var ErrDamaged = errors.New("the search index is damaged")

func damaged(file string) error { return fmt.Errorf("%w: %s", ErrDamaged, file) }

// segment reads one set of frozen files in place. Sizes are checked when it opens,
// and offsets when they are followed.
type segment struct {
	contents
	rows                            int
	lines, rowTable, termTable      []byte
	termsAndPostings, vectors, code []byte
}

func openSegment(files map[string][]byte) (*segment, error) {
	s := &segment{lines: files[chunksFile], vectors: files[vectorsFile], code: files[codesFile]}
	if err := json.Unmarshal(files[contentsFile], &s.contents); err != nil {
		return nil, damaged(contentsFile)
	}
	if s.Format != format {
		return nil, fmt.Errorf("the search index has format %d, and this release reads format %d", s.Format, format)
	}
	postings := files[postingsFile]
	for i, d := range s.Documents {
		if d.Chunks < 1 || d.Chunks > len(postings) || d.Words < 0 || i > 0 && s.Documents[i-1].Name >= d.Name {
			return nil, damaged(contentsFile)
		}
		s.Documents[i].first = s.rows
		s.rows += d.Chunks
	}
	if s.Terms < 0 || s.Terms > len(postings)/8-s.rows {
		return nil, damaged(postingsFile)
	}
	s.rowTable, postings = postings[:8*s.rows], postings[8*s.rows:]
	s.termTable, s.termsAndPostings = postings[:8*s.Terms], postings[8*s.Terms:]
	switch {
	case before(s.rowTable, s.rows, 0) != len(s.lines):
		return nil, damaged(chunksFile)
	case before(s.termTable, s.Terms, 1) != len(s.termsAndPostings):
		return nil, damaged(postingsFile)
	case s.Dimensions < 0 || s.Dimensions > maxDimensions || len(s.vectors) != 4*s.Dimensions*s.rows:
		return nil, damaged(vectorsFile)
	case s.Dimensions > 0 && len(s.code) != codeSize(s.Dimensions)*s.rows:
		return nil, damaged(codesFile)
	}
	return s, nil
}

func cell(table []byte, row, column int) int { return int(le.Uint32(table[8*row+4*column:])) }

func before(table []byte, row, column int) int {
	if row == 0 {
		return 0
	}
	return cell(table, row-1, column)
}

// span is nil when the offsets are impossible.
func span(data []byte, from, to int) []byte {
	if from < 0 || from > to || to > len(data) {
		return nil
	}
	return data[from:to]
}

func (s *segment) chunk(row int) (Chunk, error) {
	var chunk Chunk
	if json.Unmarshal(span(s.lines, before(s.rowTable, row, 0), cell(s.rowTable, row, 0)), &chunk) != nil {
		return Chunk{}, damaged(chunksFile)
	}
	return chunk, nil
}

func (s *segment) vector(row int) []byte {
	return s.vectors[4*s.Dimensions*row:][:4*s.Dimensions]
}

// postings visits the rows that hold a term, in order.
func (s *segment) postings(term string, visit func(row, count int)) error {
	name := func(i int) []byte {
		return span(s.termsAndPostings, before(s.termTable, i, 1), cell(s.termTable, i, 0))
	}
	i := sort.Search(s.Terms, func(i int) bool { return string(name(i)) >= term })
	if i == s.Terms || string(name(i)) != term {
		return nil
	}
	data := span(s.termsAndPostings, cell(s.termTable, i, 0), cell(s.termTable, i, 1))
	for row := 0; ; {
		step, n := binary.Uvarint(data)
		count, m := binary.Uvarint(data[max(n, 0):])
		if n <= 0 || m <= 0 || step >= uint64(s.rows-row) {
			return damaged(postingsFile)
		}
		row += int(step)
		visit(row, int(count))
		if data = data[n+m:]; len(data) == 0 {
			return nil
		}
	}
}
