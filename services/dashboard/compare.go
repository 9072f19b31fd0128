package dashboard

import (
	"context"

	"github.com/shipyard-dev/shipyard/pkg/report/comparison"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

func showComparison(v *pageRequest) error {
	gates := v.r.URL.Query()["gate"]
	if comparison.CheckChoice(gates) != nil {
		return v.show("gates", "Comparison", view.NothingToCompare())
	}
	entries, err := comparison.Load(v.ctx, v.api, gates)
	if err != nil {
		return err
	}
	c := comparison.Of(entries)
	return v.show("gates", "Comparison of "+c.Name, view.Comparison(&c))
}

// ComparisonReport is a comparison as one file that needs no server.
func ComparisonReport(c *comparison.Comparison) ([]byte, error) {
	policy, styles := offlineStyles()
	return view.Render(context.Background(), view.ComparisonReport(c, policy, styles))
}
