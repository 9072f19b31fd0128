package loader

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/postgres/sqlclock"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

//go:embed twinclock.sql
var twinClockSQL string

// installClock leaves the clock standing at the project's time, if it gives one.
func (l *loader) installClock(ctx context.Context) error {
	if !l.HasClock {
		return nil
	}
	if _, err := l.Admin.Exec(ctx, twinClockSQL); err != nil {
		return err
	}
	_, err := l.Admin.Exec(ctx, "update pg_shipyard_clock.setting set shown = nullif($1::text, '')::timestamptz", l.Now)
	return err
}

func (l *loader) followClock(sql string, line int) (string, error) {
	if !l.HasClock {
		return sql, nil
	}
	sql, err := sqlclock.RewriteDefinition(sql)
	if err != nil {
		return "", source.Failf(line, "%v", err)
	}
	return sql, nil
}

// replaceModdatetime replaces a common trigger that is written in C, and so reads the real clock.
const replaceModdatetime = `do $$
declare
  name regprocedure;
begin
  for name in select oid from pg_catalog.pg_proc where probin like '%moddatetime' loop
    execute pg_catalog.format('create or replace function %s returns trigger language plpgsql as %L', name,
      'begin return pg_catalog.jsonb_populate_record(new, pg_catalog.jsonb_build_object(tg_argv[0], pg_catalog.now())); end');
  end loop;
end $$`

// finishClock finds out whether the rows will age. Those that were loaded at the project's time do not.
func (l *loader) finishClock(ctx context.Context) error {
	if l.HasClock {
		if _, err := l.Admin.Exec(ctx, replaceModdatetime); err != nil {
			return err
		}
	}
	if l.Now == "" {
		return l.clock.conclude(ctx, l.Owner)
	}
	if !l.clock.used[aRelativeValue] {
		return nil
	}
	return l.refuseRealTimes(ctx)
}

// realTimeQueries has a query for each column of times. It finds what 'now' or 'today' gave during the load.
const realTimeQueries = `
select r.name || '.' || attname, format($q$select exists (select from only %s
  where %I between $1::timestamptz and shipyard_now() or %2$I between date 'yesterday' and date 'tomorrow'
    and %2$I = %2$I::date and abs(current_date - now()::date) > 31)$q$, r.name, attname)
from pg_shipyard_load.user_relations r join pg_attribute on attrelid = r.oid and attnum > 0 and not attisdropped
where r.relkind = 'r' and pg_relation_size(r.oid) > 0
  and atttypid in ('date'::regtype, 'timestamp'::regtype, 'timestamptz'::regtype)`

// refuseRealTimes catches a seed's 'today' that has no cast, which only its column shows to be a date.
func (l *loader) refuseRealTimes(ctx context.Context) error {
	found, _ := l.Owner.Query(ctx, realTimeQueries)
	columns, err := pgx.CollectRows(found, pgx.RowToStructByPos[struct{ Name, Query string }])
	if err != nil {
		return err
	}
	for _, column := range columns {
		var isReal bool
		if err := l.Owner.QueryRow(ctx, column.Query, l.clock.Began).Scan(&isReal); err != nil {
			return fmt.Errorf("%s: %w", column.Name, err)
		}
		if isReal {
			return source.InFile(projectFile, source.Failf(0, "%s was filled from the real clock, and not from now; "+
				"in the seed, write a value such as 'today' with a cast, as in 'today'::date", column.Name))
		}
	}
	return nil
}
