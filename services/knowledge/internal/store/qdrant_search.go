package store

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/qdrant/go-client/qdrant"
	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

const (
	spareCandidates = 100
	countsAtOnce    = 8
)

// search has Qdrant find candidates by keywords and by vector, and scores them as the embedded index does.
// Qdrant's own fusion goes by rank, so a floor would mean something else in each store.
func (s *Qdrant) search(ctx context.Context, h head, q search.Query) ([]search.Hit, error) {
	if h.Chunks == 0 {
		return nil, q.Check()
	}
	plan, err := q.Plan(h.Dimensions)
	if err != nil {
		return nil, err
	}
	var filter *qdrant.Filter
	if len(q.Documents) > 0 {
		admitted := slices.DeleteFunc(slices.Clone(h.Documents), func(name string) bool { return !q.Admits(name) })
		if len(admitted) == 0 {
			return nil, nil
		}
		filter = &qdrant.Filter{Must: []*qdrant.Condition{qdrant.NewMatchKeywords(documentField, admitted...)}}
	}
	weights, err := s.termWeights(ctx, h, plan.Terms)
	if err != nil {
		return nil, err
	}
	queries := map[string]*qdrant.Query{}
	withVectors := qdrant.NewWithVectors(false)
	if len(weights) > 0 {
		queries[sparseVector] = qdrant.NewQuerySparse(sparse(weights))
	}
	if plan.Unit != nil {
		queries[denseVector], withVectors = qdrant.NewQueryDense(plan.Unit), qdrant.NewWithVectorsInclude(denseVector)
	}
	candidates := map[uint64]*qdrant.ScoredPoint{}
	for using, query := range queries {
		points, err := s.client.Query(ctx, &qdrant.QueryPoints{
			CollectionName: h.Collection, Query: query, Using: &using, Filter: filter,
			Limit:       new(uint64(2*plan.TopK + spareCandidates)),
			WithPayload: qdrant.NewWithPayloadInclude(chunkField), WithVectors: withVectors,
		})
		if err != nil {
			return nil, err
		}
		for _, point := range points {
			candidates[point.GetId().GetNum()] = point
		}
	}
	var hits []search.Hit
	stemmer := search.Stemmer{}
	for _, point := range candidates {
		var hit search.Hit
		vector := point.GetVectors().GetVectors().GetVectors()[denseVector].GetDenseVector().GetData()
		if json.Unmarshal([]byte(point.GetPayload()[chunkField].GetStringValue()), &hit.Chunk) != nil ||
			len(vector) != len(plan.Unit) {
			return nil, search.ErrDamaged
		}
		var keywords, cosine float64
		counts, length := stemmer.Count(hit.Chunk)
		for _, term := range plan.Terms {
			keywords += weights[term] * search.Saturation(counts[term], length, h.MeanLength)
		}
		for i, x := range plan.Unit {
			cosine += float64(x) * float64(vector[i])
		}
		if hit.Score = plan.Score(keywords, cosine); hit.Score > 0 && hit.Score >= q.MinScore {
			hits = append(hits, hit)
		}
	}
	return search.Best(hits, plan.TopK), nil
}

func (s *Qdrant) termWeights(ctx context.Context, h head, terms []string) (map[string]float64, error) {
	holding := make([]int, len(terms))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(countsAtOnce)
	for i, term := range terms {
		group.Go(func() error {
			n, err := s.client.Count(ctx, &qdrant.CountPoints{
				CollectionName: h.Collection, Exact: new(true),
				Filter: &qdrant.Filter{Must: []*qdrant.Condition{qdrant.NewMatchKeyword(termsField, term)}},
			})
			holding[i] = int(n)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	weights := map[string]float64{}
	for i, weight := range search.TermWeights(holding, h.Chunks) {
		weights[terms[i]] = weight
	}
	return weights, nil
}
