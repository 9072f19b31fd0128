package dbsample

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// check has Postgres try the new values against their types and checks, which writes nothing.
func (r *reader) check(ctx context.Context, sample *Sample) error {
	const advice = "if a column holds nothing personal, name it with --keep TABLE.COLUMN"
	for _, t := range r.tables {
		if len(t.rows) == 0 {
			continue
		}
		names, broken := slices.Sorted(maps.Keys(t.Checks)), "case when false then 0"
		for i, name := range names {
			broken += fmt.Sprintf(" when not (%s) then %d", t.Checks[name], i)
		}
		var first *int
		query := fmt.Sprintf("select min(%s end) from jsonb_populate_recordset(null::%s, $1::text::jsonb)", broken, t.SQL)
		err := r.tx.QueryRow(ctx, query, pgx.QueryExecModeDescribeExec, exact.String(sample.Rows[t.Name])).Scan(&first)
		if err != nil {
			return fmt.Errorf("the replaced rows of %s would not load: %w; %s", t.Name, err, advice)
		}
		if first != nil {
			name := names[*first]
			return fmt.Errorf("the replaced rows of %s would break %s, %s; %s", t.Name, name, t.Checks[name], advice)
		}
	}
	return nil
}
