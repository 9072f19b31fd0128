package drift

import (
	"cmp"
	"context"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// The names of the settings in a snapshot.
const (
	database   = "the database"
	timeZone   = "time zone"
	searchPath = "search_path"
	collation  = "collation"
)

var readSettings = pgtext.SQL(
	"select pg_catalog.current_setting('timezone'), pg_catalog.array_to_string(pg_catalog.current_schemas(false), ', '), " + pgtext.ReadCollation,
)

// settingsOf leaves out what each call sets for itself, since the database's own value then has no effect.
func settingsOf(result pgtext.Result, b *bundle.Bundle) map[string]string {
	row := result.Rows[0]
	settings := map[string]string{collation: pgtext.Language(string(row[2]))}
	if b.Database.Setting("timezone") == "" {
		settings[timeZone] = string(row[0])
	}
	if b.Database.Setting("search_path") == "" {
		settings[searchPath] = cmp.Or(string(row[1]), "empty")
	}
	return settings
}

const sameOffsets = `select bool_and(t at time zone $1::text = t at time zone $2::text)
	from pg_catalog.generate_series(now() - interval '5 years', now() + interval '2 years', interval '1 week') t`

// matchTimeZone gives the live zone the gated one's name if the two keep the same time, as UTC and Etc/UTC do.
func matchTimeZone(ctx context.Context, conn *pgtext.Conn, gated, live map[string]string) error {
	if gated[timeZone] == "" || gated[timeZone] == live[timeZone] {
		return nil
	}
	results, err := conn.Run(ctx, pgtext.SQL(sameOffsets, gated[timeZone], live[timeZone]))
	if pgtext.QueryFault(err) != nil { // This server does not know the gated zone.
		return nil
	}
	if err == nil && string(results[0].Rows[0][0]) == "t" {
		live[timeZone] = gated[timeZone]
	}
	return err
}
