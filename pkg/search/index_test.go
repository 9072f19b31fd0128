package search_test

import (
	"errors"
	"flag"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type fataler interface{ Fatal(...any) }

func open(t fataler, chunks []search.Chunk, vectors [][]float32) *search.Index {
	files, err := search.Freeze(chunks, vectors)
	if err != nil {
		t.Fatal(err)
	}
	index, err := search.Open(files)
	if err != nil {
		t.Fatal(err)
	}
	return index
}

func find(t fataler, index *search.Index, q search.Query) []search.Hit {
	hits, err := index.Search(q)
	if err != nil {
		t.Fatal(err)
	}
	return hits
}

var sentences = rapid.Map(
	rapid.SliceOfN(rapid.SampledFrom(strings.Fields("fee fees late branch hours open loan 35 the 手")), 1, 8),
	func(words []string) string { return strings.Join(words, " ") },
)

// vectorsNear draws vectors that are often closer to each other than their codes can tell.
func vectorsNear(t *rapid.T) *rapid.Generator[[]float32] {
	dimensions := rapid.IntRange(1, 70).Draw(t, "dimensions")
	values := rapid.SliceOfN(rapid.IntRange(-1000, 1000), dimensions, dimensions)
	centre, spread := values.Draw(t, "centre"), rapid.SampledFrom([]float32{0.01, 0.1, 10}).Draw(t, "spread")
	return rapid.Map(values, func(offsets []int) []float32 {
		vector := make([]float32, dimensions)
		for i := range vector {
			vector[i] = float32(centre[i]) + spread*float32(offsets[i]) + 0.003
		}
		return vector
	})
}

func corpus(t *rapid.T, vector *rapid.Generator[[]float32]) (chunks []search.Chunk, vectors [][]float32) {
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c/d", "c/e", "f[1"}), 1, 5, rapid.ID).Draw(t, "names") {
		for i, text := range rapid.SliceOfN(sentences, 1, 12).Draw(t, "texts") {
			chunks, vectors = append(chunks, search.Chunk{Document: name, Ordinal: i, Text: text}),
				append(vectors, vector.Draw(t, "vector"))
		}
	}
	return chunks, vectors
}

func query(t *rapid.T, vector *rapid.Generator[[]float32]) search.Query {
	return search.Query{
		Text: sentences.Draw(t, "query"), Vector: vector.Draw(t, "near"), TopK: rapid.IntRange(1, 6).Draw(t, "k"),
		Mode: search.Mode(rapid.IntRange(0, 3).Draw(t, "mode")),
	}
}

func TestSkippingByCodesLosesNoHit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		vector := vectorsNear(t)
		chunks, vectors := corpus(t, vector)
		index, q := open(t, chunks, vectors), query(t, vector)
		whole := q
		whole.TopK = search.MaxTopK
		want := find(t, index, whole)
		if len(want) > 0 && rapid.Bool().Draw(t, "floor") {
			q.MinScore = rapid.SampledFrom(want).Draw(t, "at").Score
		}
		filtered := rapid.Bool().Draw(t, "filter")
		if filtered {
			q.Documents = []string{"c/*", "f[1"}
		}
		want = slices.DeleteFunc(want, func(h search.Hit) bool { return h.Score < q.MinScore || filtered && len(h.Document) == 1 })
		got := find(t, index, q)
		if !slices.Equal(got, want[:min(len(want), q.TopK)]) {
			t.Fatalf("got %v, want the first of %v", got, want)
		}
		if slices.ContainsFunc(got, func(h search.Hit) bool { return h.Score <= 0 || h.Score > 1 }) {
			t.Fatalf("a score is out of range: %v", got)
		}
	})
}

func TestAnOverlayIsAFreezeOfTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		vector := vectorsNear(t)
		chunks, vectors := corpus(t, vector)
		base, q := open(t, chunks, vectors), query(t, vector)
		before, index := find(t, base, q), base
		for range 2 {
			added, addedVectors := corpus(t, vector)
			var err error
			if index, err = index.With(added, addedVectors); err != nil {
				t.Fatal(err)
			}
			replaced := slices.Clone(added)
			for i, old := range chunks {
				if !slices.ContainsFunc(replaced, func(c search.Chunk) bool { return c.Document == old.Document }) {
					added, addedVectors = append(added, old), append(addedVectors, vectors[i])
				}
			}
			chunks, vectors = added, addedVectors
		}
		whole := open(t, chunks, vectors)
		if got, want := find(t, index, q), find(t, whole, q); !slices.Equal(got, want) ||
			!slices.Equal(index.Documents(), whole.Documents()) {
			t.Fatalf("got %v, want %v", got, want)
		}
		got, _ := index.Chunks("a")
		if want, _ := whole.Chunks("a"); !slices.Equal(got, want) || !slices.Equal(before, find(t, base, q)) {
			t.Fatal("the overlay shows old chunks, or changed its base")
		}
	})
}

func TestFreezeIgnoresOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		chunks, vectors := corpus(t, vectorsNear(t))
		first, err := search.Freeze(chunks, vectors)
		slices.Reverse(chunks)
		slices.Reverse(vectors)
		if second, _ := search.Freeze(chunks, vectors); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatal("the files differ", err)
		}
	})
}

func TestDamagedFilesNeverPanic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		vector := vectorsNear(t)
		files, _ := search.Freeze(corpus(t, vector))
		q := query(t, vector)
		for range 30 {
			broken, name := maps.Clone(files), rapid.SampledFrom(slices.Sorted(maps.Keys(files))).Draw(t, "file")
			at := rapid.IntRange(0, len(files[name])-1).Draw(t, "at")
			broken[name] = files[name][:at]
			if _, err := search.Open(broken); !errors.Is(err, search.ErrDamaged) {
				t.Fatalf("a shortened %s gave %v", name, err)
			}
			broken[name] = slices.Clone(files[name])
			broken[name][at] = rapid.Byte().Draw(t, "byte")
			if index, err := search.Open(broken); err == nil {
				_, _ = index.Search(q)
				for _, document := range index.Documents() {
					_, _ = index.Chunks(document)
					index.Vectors(document)
				}
			}
		}
	})
}

func TestScores(t *testing.T) {
	index := open(
		t,
		[]search.Chunk{{Document: "a", Text: "Café charges"}, {Document: "b", Text: "branch hours"}},
		[][]float32{{3, 4}, {-1, 0}},
	)
	for want, q := range map[float64]search.Query{
		1 / 2.2:           {Text: "What is the CAFE charging?"},
		0.6:               {Vector: []float32{2, 0}},
		(0.6 + 1/2.2) / 2: {Text: "charged", Vector: []float32{2, 0}},
	} {
		if hits := find(t, index, q); len(hits) != 1 || hits[0].Document != "a" || math.Abs(hits[0].Score-want) > 1e-6 {
			t.Errorf("%+v found %v, want a at %v", q, hits, want)
		}
	}
	if _, err := index.Search(search.Query{Text: "x", Vector: []float32{1}}); !errors.Is(err, search.ErrDimensions) {
		t.Errorf("a short vector gave %v", err)
	}
	if _, err := index.With([]search.Chunk{{Document: "c", Text: "x"}}, nil); !errors.Is(err, search.ErrDimensions) {
		t.Errorf("an overlay without vectors gave %v", err)
	}
	for _, q := range []search.Query{{Text: " "}, {Text: "x", TopK: -1}, {Text: "x", MinScore: math.NaN()}, {Text: "x", Mode: search.Vectors}} {
		if _, err := index.Search(q); !errors.Is(err, search.ErrQuery) {
			t.Errorf("%+v gave %v", q, err)
		}
	}
}
