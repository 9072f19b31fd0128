package drift

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const tablePrefix = "table "

// Tables describes the named tables, which have their schema's name unless that is public.
func Tables(ctx context.Context, conn *pgtext.Conn, tables []string) (bundle.Schema, error) {
	var names []string
	for _, name := range tables {
		names = append(names, name[strings.LastIndex(name, ".")+1:])
	}
	results, err := conn.Run(ctx, spellAlike, pgtext.SQL(snapshot, pgtext.ArrayLiteral(names)))
	if err != nil {
		return nil, fmt.Errorf("read the schema: %w", err)
	}
	schema := bundle.Schema{}
	describe(schema, results[1])
	maps.DeleteFunc(schema, func(object string, _ map[string]string) bool { return !strings.HasPrefix(object, tablePrefix) })
	return schema, nil
}

// CheckUsed compares the tables that the team's own programs used in the gate, without those that Check does.
// The refusal names a missing one, or a missing column that their SQL named.
func CheckUsed(
	ctx context.Context,
	conn *pgtext.Conn,
	b *bundle.Bundle,
	tables, columns []string,
) (refusal string, drift []string, err error) {
	if len(tables) == 0 {
		return "", nil, nil
	}
	defer func() { err = cmp.Or(err, conn.Rollback(ctx)) }()
	if _, err := conn.Run(ctx, conn.Begin(pgtext.ReadCommitted)...); err != nil {
		return "", nil, err
	}
	live, err := Tables(ctx, conn, tables)
	if err != nil {
		return "", nil, err
	}
	gated, missing := bundle.Schema{}, []string(nil)
	for _, table := range tables {
		object := tablePrefix + table
		if b.Database.Schema[object] == nil && b.Database.Tables[object] != nil {
			gated[object] = b.Database.Tables[object]
		}
		if live[object] == nil {
			missing = append(missing, object)
			continue
		}
		for _, part := range slices.Sorted(maps.Keys(b.Database.Tables[object])) {
			if name, ok := strings.CutPrefix(part, "column "); ok && live[object][part] == "" &&
				slices.Contains(columns, table+"."+name) {
				missing = append(missing, "column "+table+"."+name)
			}
		}
	}
	if len(missing) > 0 {
		refusal = "the live database lacks what the gated code used: " + strings.Join(missing, ", ")
	}
	return refusal, compare(gated, live), nil
}
