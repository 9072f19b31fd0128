package toolcall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/project/docpath"
	"github.com/shipyard-dev/shipyard/pkg/search"
	"github.com/shipyard-dev/shipyard/pkg/search/searchmodels"
)

func openIndex(spec *bundle.Search) (*search.Index, error) {
	index, err := search.Open(spec.Index)
	if err == nil && index.Dimensions() != spec.Dimensions {
		err = fmt.Errorf("its vectors have %d dimensions, and its model is pinned to %d", index.Dimensions(), spec.Dimensions)
	}
	return index, err
}

func (r *Run) searchModels(spec *bundle.Search) search.Models {
	models := searchmodels.Models{Router: r.Router}
	if spec.Embedding != nil {
		models.Embedding, models.EmbeddingPrice = spec.Embedding.Name, spec.Embedding.Request(bundle.Sampling{}).GetPrice()
	}
	if spec.Chat != nil {
		models.Chat, models.ChatPrice = spec.Chat.Name, spec.Chat.Request(bundle.Sampling{}).GetPrice()
	}
	return models
}

func (r *Run) indexOf(t *tool) *search.Index {
	if index := r.planted[t.Name]; index != nil {
		return index
	}
	return t.index
}

func (c *call) executeSearch(ctx context.Context, spec *bundle.Search) (string, error) {
	query := search.Query{Text: exact.Text(c.args["query"]), TopK: spec.TopK}
	if given, ok := c.args["top_k"].(json.Number); ok {
		k, _ := given.Float64() // The input's schema has bounded it.
		query.TopK = int(k)
	}
	pipeline := search.Pipeline{Embedded: spec.Embedding != nil, Stages: spec.Stages, MinScore: spec.MinScore}
	hits, err := pipeline.Run(ctx, c.indexOf(c.tool), c.searchModels(spec), query)
	if errors.Is(err, search.ErrQuery) {
		return "", toolError(err.Error())
	}
	for i := range hits {
		hits[i].Score = math.Round(hits[i].Score*1e4) / 1e4
	}
	return exact.String(append([]search.Hit{}, hits...)), err
}

// Plant shows this run alone one more document, or another text for one that is there.
func (r *Run) Plant(ctx context.Context, name, text string) error {
	planted := false
	for _, toolName := range r.Tools {
		t := r.Toolbox.tools[toolName]
		if t == nil || t.Search == nil {
			continue
		}
		document := name
		if same := docpath.Ending(name, t.index.Documents()); len(same) == 1 {
			document = same[0]
		} else if t.Search.OneDocument {
			continue
		}
		index, err := r.plantIn(ctx, t, search.Split(document, search.Markdown(text), t.Search.ChunkTokens))
		if err != nil {
			return fmt.Errorf("plant %s: %w", name, err)
		}
		if r.planted == nil {
			r.planted = map[string]*search.Index{}
		}
		r.planted[toolName], planted = index, true
	}
	if !planted {
		return fmt.Errorf("no search tool would find the planted document %s", name)
	}
	return nil
}

func (r *Run) plantIn(ctx context.Context, t *tool, chunks []search.Chunk) (_ *search.Index, err error) {
	var vectors [][]float32
	if t.Search.Embedding != nil {
		texts := make([]string, len(chunks))
		for i, chunk := range chunks {
			texts[i] = chunk.Embeddable()
		}
		if vectors, err = search.Embed(ctx, r.searchModels(t.Search), texts); err != nil {
			return nil, err
		}
	}
	return r.indexOf(t).With(chunks, vectors)
}
