package search

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// The files of a frozen index. Numbers in the binary ones are little-endian.
const (
	contentsFile = "index.json"
	chunksFile   = "chunks.jsonl"
	// Two uint32 for each chunk: where its line ends, and its length in words. Then two for each
	// term, in order: where its name ends and where its postings end. Then each term's name and
	// postings, which are pairs of varints: the step to the next chunk, and the term's count in it.
	postingsFile = "postings.bin"
	vectorsFile  = "vectors.bin" // float32, unit length.
	codesFile    = "codes.bin"

	format        = 1
	maxDimensions = 1 << 16
)

type contents struct {
	Format     int        `json:"format"`
	Dimensions int        `json:"dimensions"`
	Terms      int        `json:"terms"`
	Documents  []document `json:"documents"`
}

type document struct {
	Name   string `json:"name"`
	Chunks int    `json:"chunks"`
	Words  int    `json:"words"`
	first  int
}

// Freeze writes an index. The same chunks give the same bytes, in whatever order they come.
// vectors is nil when there is no embedding model, and otherwise has one for each chunk.
func Freeze(chunks []Chunk, vectors [][]float32) (map[string][]byte, error) {
	if len(vectors) > 0 && len(vectors) != len(chunks) {
		return nil, fmt.Errorf("%d vectors were given for %d chunks", len(vectors), len(chunks))
	}
	order := make([]int, len(chunks))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return compareChunks(chunks[i], chunks[j]) })

	head := contents{Format: format, Documents: []document{}}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	var table []byte
	stemmer, lists := Stemmer{}, postingLists{}
	for row, i := range order {
		chunk := chunks[i]
		if row > 0 && compareChunks(chunk, chunks[order[row-1]]) == 0 {
			return nil, fmt.Errorf("chunk %d of %q was given twice", chunk.Ordinal, chunk.Document)
		}
		if row == 0 || chunk.Document != chunks[order[row-1]].Document {
			head.Documents = append(head.Documents, document{Name: chunk.Document})
		}
		if err := encoder.Encode(chunk); err != nil {
			return nil, err
		}
		counts, length := stemmer.Count(chunk)
		lists.add(row, counts)
		table = le.AppendUint32(le.AppendUint32(table, uint32(lines.Len())), uint32(length))
		head.Documents[len(head.Documents)-1].Chunks++
		head.Documents[len(head.Documents)-1].Words += length
	}
	head.Terms = len(lists)
	files := map[string][]byte{chunksFile: lines.Bytes(), postingsFile: lists.appendTo(table)}
	if uint64(max(lines.Len(), len(files[postingsFile]))) > math.MaxUint32 {
		return nil, errors.New("an index holds at most 4 GiB of text")
	}
	var err error
	if len(vectors) > 0 {
		head.Dimensions = len(vectors[0])
		if files[vectorsFile], files[codesFile], err = freezeVectors(vectors, order); err != nil {
			return nil, err
		}
	}
	files[contentsFile], err = json.Marshal(head)
	return files, err
}

func compareChunks(a, b Chunk) int {
	return cmp.Or(cmp.Compare(a.Document, b.Document), cmp.Compare(a.Ordinal, b.Ordinal))
}

func freezeVectors(vectors [][]float32, order []int) (whole, codes []byte, err error) {
	dimensions := len(vectors[0])
	if dimensions > maxDimensions {
		return nil, nil, fmt.Errorf("a vector has %d dimensions; the limit is %d", dimensions, maxDimensions)
	}
	whole, codes = make([]byte, 0, len(order)*4*dimensions), make([]byte, 0, len(order)*codeSize(dimensions))
	for _, i := range order {
		if len(vectors[i]) != dimensions {
			return nil, nil, fmt.Errorf("%w: one has %d and another %d", ErrDimensions, dimensions, len(vectors[i]))
		}
		unit, err := Unit(vectors[i])
		if err != nil {
			return nil, nil, err
		}
		for _, x := range unit {
			whole = le.AppendUint32(whole, math.Float32bits(x))
		}
		codes = appendCode(codes, unit)
	}
	return whole, codes, nil
}

type postingList struct {
	data []byte
	last int
}

type postingLists map[string]*postingList

func (lists postingLists) add(row int, counts map[string]int) {
	for term, count := range counts {
		list := lists[term]
		if list == nil {
			list = &postingList{}
			lists[term] = list
		}
		list.data = binary.AppendUvarint(binary.AppendUvarint(list.data, uint64(row-list.last)), uint64(count))
		list.last = row
	}
}

func (lists postingLists) appendTo(out []byte) []byte {
	var body []byte
	for _, term := range slices.Sorted(maps.Keys(lists)) {
		body = append(body, term...)
		out = le.AppendUint32(out, uint32(len(body)))
		body = append(body, lists[term].data...)
		out = le.AppendUint32(out, uint32(len(body)))
	}
	return append(out, body...)
}
