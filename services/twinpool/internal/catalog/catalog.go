// Package catalog reads the shape of a user's tables.
package catalog

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

//go:embed catalog.sql
var query string

// Read lists every table and view of the user's, by name. A domain counts as its base type.
func Read(ctx context.Context, conn *pgx.Conn) (*twinv1.Catalog, error) {
	var text []byte
	err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		// The path makes type names come out qualified. A new database has no statistics, and
		// without them the planner picks joins that are quadratic in the number of tables.
		if _, err := tx.Exec(
			ctx,
			"set local search_path = pg_catalog; set local enable_nestloop = off; set local jit = off",
		); err != nil {
			return err
		}
		return tx.QueryRow(ctx, query).Scan(&text)
	})
	if err != nil {
		return nil, fmt.Errorf("read the catalogue: %w", err)
	}
	catalog := &twinv1.Catalog{}
	return catalog, protojson.Unmarshal(text, catalog)
}
