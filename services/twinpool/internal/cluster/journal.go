package cluster

import (
	_ "embed"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/postgres/journal"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

var (
	//go:embed journal.sql
	journalSQL string
	//go:embed journalroles.sql
	journalRolesSQL string
)

// installJournal adds the journal to a loaded template. Only the keeper role can read or change it.
func installJournal(keeper string) string {
	sql := journal.Expand(journalSQL+journalRolesSQL, "shipyard.journal", "")
	return strings.ReplaceAll(sql, ":keeper", pgtext.Ident(keeper))
}
