package toolcall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/roworder"
)

// A Twin is an environment whose database is used again and again, so that its rows are stored in no fixed order.
type Twin interface {
	RowOrder(ctx context.Context) (*roworder.Schema, error)
}

// steady makes the statements' results independent of that order. A live database gets them as they are.
func (c *call) steady(ctx context.Context, statements []pgtext.Statement) ([]pgtext.Statement, error) {
	twin, ok := c.Env.(Twin)
	if !ok {
		return statements, nil
	}
	schema, err := twin.RowOrder(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the twin's catalog: %w", err)
	}
	statements = slices.Clone(statements)
	for i, statement := range statements {
		if c.modelPicks(statement.SQL) {
			statements[i].SQL = schema.Sorted(statement.SQL)
		} else {
			statements[i].SQL = schema.Statement(statement.SQL)
		}
	}
	return statements, nil
}

var picksRows = lazy.Regexp(`(?is)\bselect\b.*\b(limit|offset|fetch|distinct|over)\b`)

// modelPicks reports whether the SQL holds a query of the model's own that picks rows.
func (c *call) modelPicks(sql string) (picks bool) {
	exact.Walk(c.args, func(leaf any) {
		text, _ := leaf.(string)
		picks = picks || strings.Contains(sql, strings.Trim(text, "; \t\r\n")) && picksRows().MatchString(text)
	})
	return picks
}

// explainTie turns a failed guard into an error that breaks the call, so that the agent is not blamed.
func explainTie(err error) error {
	if clause := roworder.Tie(err); clause != "" {
		return fmt.Errorf(
			"the tool depends on the order in which rows happen to be stored: %s picks among tied rows; end its ORDER BY with a unique column",
			clause,
		)
	}
	return err
}
