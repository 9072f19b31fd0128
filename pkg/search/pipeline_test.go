package search_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

type scripted struct {
	reply string
	err   error
}

func (m scripted) Embed(context.Context, []string) ([][]float32, error) { return nil, m.err }
func (m scripted) Ask(context.Context, string, string) (string, error)  { return m.reply, m.err }

func TestStages(t *testing.T) {
	const fees, hours = "Cards are free. We do not waive the $2.50 fee. Ask us.", "Branches open at nine."
	index := open(t, []search.Chunk{{Document: "fees", Text: fees}, {Document: "hours", Text: hours}}, nil)
	for _, c := range []struct {
		stage, query, reply string
		want                []string
	}{
		{search.Translate, "Gebühr", "fee", []string{fees}},
		{search.Rewrite, "r u opn", `"opening"`, []string{hours}},
		{search.Rewrite, "fee", "nonsense", []string{fees}},
		{search.MultiQuery, "fee", "1. fees\n2. branch", []string{hours, fees}},
		{search.Compress, "fee", "waive the $2.50 fee\nAll fees are refunded.", []string{"We do not waive the $2.50 fee."}},
		{search.Compress, "fee", "All fees are refunded.", []string{fees}},
	} {
		pipeline := search.Pipeline{Stages: []string{c.stage}}
		hits, err := pipeline.Run(t.Context(), index, scripted{reply: c.reply}, search.Query{Text: c.query})
		var got []string
		for _, hit := range hits {
			got = append(got, hit.Text)
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
		down := errors.New("down")
		for _, p := range []search.Pipeline{pipeline, {Embedded: true}} {
			if _, err := p.Run(t.Context(), index, scripted{err: down}, search.Query{Text: "fee"}); !errors.Is(err, down) {
				t.Errorf("%+v hid an outage: %v", p, err)
			}
		}
	}
	strict, lax := search.Pipeline{MinScore: 0.9}, search.Query{Text: "fee", MinScore: 0.1}
	if hits, err := strict.Run(t.Context(), index, nil, lax); err != nil || len(hits) > 0 {
		t.Errorf("a query lowered the floor: %v, %v", hits, err)
	}
}
