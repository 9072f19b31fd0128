package drift

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

//go:embed rowsecurity.sql
var readRowSecurity string

const findRowSecurity = "select true from pg_catalog.pg_class where relrowsecurity limit 1"

// In a snapshot, rowSecurity is a part of each table that has it. It is also an object, which says of each
// such table whether the tools are held to it.
const (
	rowSecurity = "row-level security"
	holds       = "holds"
	bypassed    = "bypassed"
)

func rowSecurityOf(result pgtext.Result) map[string]string {
	tables := map[string]string{}
	for _, row := range result.Rows {
		tables[string(row[0])] = bypassed
		if string(row[1]) == "t" {
			tables[string(row[0])] = holds
		}
	}
	return tables
}

// lostRowSecurity names the tables where it held in the gate, and does not hold live.
func lostRowSecurity(gated bundle.Database, live bundle.Schema) (lost []string) {
	held := gated.Schema[rowSecurity]
	if held == nil {
		held = inferRowSecurity(gated, live)
	}
	for _, table := range slices.Sorted(maps.Keys(held)) {
		if held[table] != holds || live[rowSecurity][table] == holds {
			continue
		}
		cause := "it is switched off there"
		if live[rowSecurity][table] == bypassed {
			cause = "the role that reads it there is a superuser, has BYPASSRLS, or owns the table"
		}
		lost = append(lost, fmt.Sprintf("row-level security held on %s in the gate, and does not live: %s", table, cause))
	}
	return lost
}

// inferRowSecurity is for a stored bundle that has only each table's own setting. Where the project names
// a role, that role may have been exempt in the gate too, so only a changed setting counts.
func inferRowSecurity(gated bundle.Database, live bundle.Schema) map[string]string {
	held := map[string]string{}
	for table, parts := range gated.Schema {
		was, is := parts[rowSecurity], live[table][rowSecurity]
		if gated.Role == "" && was == "forced" || gated.Role != "" && was != "" && was != is {
			held[table] = holds
		}
	}
	return held
}
