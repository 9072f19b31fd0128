package search

import (
	"math"
	"slices"
	"sort"
)

// Search returns the best chunks, best first. The result is exact in every mode.
func (x *Index) Search(q Query) ([]Hit, error) {
	if x.chunks == 0 {
		return nil, q.Check()
	}
	plan, err := q.Plan(x.dimensions)
	if err != nil {
		return nil, err
	}
	keywords, err := x.keywordScores(plan.Terms)
	if err != nil {
		return nil, err
	}
	var hits []Hit
	for i, l := range x.layers {
		for _, leader := range l.leaders(q, plan, keywords[i]) {
			chunk, err := l.chunk(leader.row)
			if err != nil {
				return nil, err
			}
			hits = append(hits, Hit{chunk, leader.score})
		}
	}
	return Best(hits, plan.TopK), nil
}

// keywordScores returns a score for each row of each layer, or nil for each layer if there are no terms.
func (x *Index) keywordScores(terms []string) ([][]float32, error) {
	scores := make([][]float32, len(x.layers))
	if len(terms) == 0 {
		return scores, nil
	}
	holding := make([]int, len(terms))
	for _, l := range x.layers {
		for t, term := range terms {
			if err := l.postings(term, func(row, _ int) {
				if !l.hides(row) {
					holding[t]++
				}
			}); err != nil {
				return nil, err
			}
		}
	}
	weights, meanLength := TermWeights(holding, x.chunks), x.MeanLength()
	for i, l := range x.layers {
		scores[i] = make([]float32, l.rows)
		for t, term := range terms {
			if err := l.postings(term, func(row, count int) {
				scores[i][row] += float32(weights[t] * Saturation(count, cell(l.rowTable, row, 1), meanLength))
			}); err != nil {
				return nil, err
			}
		}
	}
	return scores, nil
}

type leader struct {
	row   int
	score float64
}

// leaders returns a layer's best rows. Of equals, the earlier wins.
func (l layer) leaders(q Query, plan Plan, keywords []float32) []leader {
	var p *probe
	if plan.Unit != nil {
		p = newProbe(plan.Unit)
	}
	var best []leader
	toBeat, size := math.Nextafter(q.MinScore, 0), codeSize(l.Dimensions)
	for i := range l.Documents {
		d := &l.Documents[i]
		if l.hides(d.first) || !q.Admits(d.Name) {
			continue
		}
		for row := d.first; row < d.first+d.Chunks; row++ {
			var byKeywords, cosine float64
			if keywords != nil {
				byKeywords = float64(keywords[row])
			}
			if p != nil {
				if plan.Score(byKeywords, p.ceiling(l.code[row*size:][:size])) <= toBeat {
					continue
				}
				cosine = p.cosine(l.vector(row))
			}
			if score := plan.Score(byKeywords, cosine); score > toBeat {
				place := sort.Search(len(best), func(i int) bool { return best[i].score < score })
				if best = slices.Insert(best, place, leader{row, score}); len(best) >= plan.TopK {
					best = best[:plan.TopK]
					toBeat = best[plan.TopK-1].score
				}
			}
		}
	}
	return best
}
