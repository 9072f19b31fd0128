package drift

import (
	"context"
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// tryInvariants says which live invariants the login could not check on every row. It needs an open
// transaction, and leaves that as it was.
func tryInvariants(ctx context.Context, conn *pgtext.Conn, b *bundle.Bundle) (broken []string, err error) {
	for _, invariant := range b.Database.Invariants {
		statements := []pgtext.Statement{pgtext.Mark, pgtext.SQL("set local row_security = off")}
		if path := b.Database.Setting("search_path"); path != "" {
			statements = append(statements, pgtext.SQL("select pg_catalog.set_config('search_path', $1, true)", path))
		}
		_, err := conn.Run(ctx, append(statements, pgtext.SQL("explain "+invariant.SQL))...)
		if fault := pgtext.QueryFault(err); fault != nil {
			broken = append(broken, fmt.Sprintf(
				"live invariant %q cannot read all its rows as the role that Shipyard logs in as: %s", invariant.Label, fault.Message,
			))
		} else if err != nil {
			return nil, err
		}
		if _, err := conn.Run(ctx, pgtext.Undo); err != nil {
			return nil, err
		}
	}
	return broken, nil
}
