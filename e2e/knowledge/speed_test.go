package knowledge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/philippgille/chromem-go"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

const speedDimensions, speedTopK, speedQueries = 384, 10, 50

// speedVectors draws unit vectors. With topics they gather as embeddings do: around one shared direction,
// then by topic. Without, they are spread evenly, so that the best ten hardly stand out.
func speedVectors(n, topics int) [][]float32 {
	random := rand.New(rand.NewPCG(uint64(n), uint64(topics)))
	near := func(centre []float32) []float32 {
		vector := slices.Clone(centre)
		for i := range vector {
			vector[i] += float32(random.NormFloat64())
		}
		return vector
	}
	centres := [][]float32{make([]float32, speedDimensions)}
	if topics > 0 {
		shared := near(centres[0])
		for centres = nil; len(centres) < topics; {
			centres = append(centres, near(shared))
		}
	}
	vectors := make([][]float32, n)
	for i := range vectors {
		vectors[i], _ = search.Unit(near(centres[random.IntN(len(centres))]))
	}
	return vectors
}

func speedFreeze(b *testing.B, vectors [][]float32) ([]search.Chunk, map[string][]byte) {
	words := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, 50_000)
	chunks := make([]search.Chunk, len(vectors))
	for i := range chunks {
		var text strings.Builder
		for range 100 {
			text.WriteString("word" + strconv.FormatUint(words.Uint64(), 36) + " ")
		}
		chunks[i] = search.Chunk{Document: fmt.Sprintf("docs/%06d.md", i/20), Ordinal: i % 20, Text: text.String()}
	}
	files, err := search.Freeze(chunks, vectors)
	speedCheck(b, err)
	return chunks, files
}

func speedCheck(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// speedRecall compares with a plain scan that shares no code with the index.
func speedRecall(b *testing.B, index *search.Index, chunks []search.Chunk, vectors, queries [][]float32) float64 {
	found := 0
	scores, order := make([]float64, len(vectors)), make([]int, len(vectors))
	for _, query := range queries {
		for i, vector := range vectors {
			var dot float64
			for j, x := range vector {
				dot += float64(x) * float64(query[j])
			}
			scores[i], order[i] = dot, i
		}
		slices.SortFunc(order, func(i, j int) int { return cmp.Compare(scores[j], scores[i]) })
		hits, err := index.Search(search.Query{Vector: query, TopK: speedTopK})
		speedCheck(b, err)
		for _, i := range order[:speedTopK] {
			if slices.ContainsFunc(hits, func(h search.Hit) bool { return h.Chunk == chunks[i] }) {
				found++
			}
		}
	}
	return float64(found) / float64(len(queries)*speedTopK)
}

func speedTime(b *testing.B, clients int, queries [][]float32, ask func([]float32) error) time.Duration {
	var next atomic.Int64
	var group sync.WaitGroup
	start := time.Now()
	for range clients {
		group.Go(func() {
			for i := next.Add(1); i <= int64(len(queries)); i = next.Add(1) {
				if err := ask(queries[i-1]); err != nil {
					b.Error(err)
				}
			}
		})
	}
	group.Wait()
	return time.Since(start)
}

// Each round gives both the same queries, one after the other, so that the machine's load falls on both.
func BenchmarkVectorSearch(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		for _, topics := range []int{0, 100} {
			b.Run(fmt.Sprintf("chunks=%d/topics=%d", n, topics), func(b *testing.B) {
				vectors := speedVectors(n+speedQueries, topics)
				vectors, queries := vectors[:n], vectors[n:]
				chunks, files := speedFreeze(b, vectors)
				index, err := search.Open(files)
				speedCheck(b, err)
				peer, err := chromem.NewDB().CreateCollection("peer", nil, func(context.Context, string) ([]float32, error) {
					return nil, errors.New("the peer is given its vectors")
				})
				speedCheck(b, err)
				for i, chunk := range chunks {
					speedCheck(
						b,
						peer.AddDocument(b.Context(), chromem.Document{ID: strconv.Itoa(i), Embedding: vectors[i], Content: chunk.Text}),
					)
				}
				recall := speedRecall(b, index, chunks, vectors, queries)
				for _, clients := range []int{1, 4 * runtime.GOMAXPROCS(0)} {
					b.Run(fmt.Sprintf("clients=%d", clients), func(b *testing.B) {
						var ours, theirs time.Duration
						for b.Loop() {
							ours += speedTime(b, clients, queries, func(query []float32) error {
								_, err := index.Search(search.Query{Vector: query, TopK: speedTopK})
								return err
							})
							theirs += speedTime(b, clients, queries, func(query []float32) error {
								_, err := peer.QueryEmbedding(b.Context(), query, speedTopK, nil, nil)
								return err
							})
						}
						b.ReportMetric(float64(b.N*speedQueries)/ours.Seconds(), "shipyard-q/s")
						b.ReportMetric(float64(b.N*speedQueries)/theirs.Seconds(), "chromem-q/s")
						b.ReportMetric(theirs.Seconds()/ours.Seconds(), "times")
						b.ReportMetric(recall, "recall@10")
					})
				}
			})
		}
	}
}

func BenchmarkOpen(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprintf("chunks=%d", n), func(b *testing.B) {
			_, files := speedFreeze(b, speedVectors(n, 0))
			dir := b.TempDir()
			for name, content := range files {
				speedCheck(b, os.WriteFile(filepath.Join(dir, name), content, 0o600))
			}
			var reading, opening time.Duration
			for b.Loop() {
				start := time.Now()
				for name := range files {
					content, err := os.ReadFile(filepath.Join(dir, name))
					speedCheck(b, err)
					sha256.New().Write(content)
					files[name] = content
				}
				read := time.Now()
				_, err := search.Open(files)
				speedCheck(b, err)
				reading, opening = reading+read.Sub(start), opening+time.Since(read)
			}
			b.ReportMetric(reading.Seconds()*1000/float64(b.N), "read+hash-ms")
			b.ReportMetric(opening.Seconds()*1000/float64(b.N), "open-ms")
		})
	}
}
