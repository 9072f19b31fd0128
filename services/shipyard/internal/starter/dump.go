package starter

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/pgdump"
)

// A dump names roles but does not define them, and row-level security depends on how they are defined.
const rolesQuery = `
with recursive named as (
  select refobjid as oid from pg_catalog.pg_shdepend
  where refclassid = 'pg_authid'::regclass and dbid = (select oid from pg_catalog.pg_database where datname = current_database())
  union
  select m.member from pg_catalog.pg_auth_members m join named on m.roleid = named.oid
), roles as (select * from pg_catalog.pg_roles join named using (oid) where rolname !~ '^pg_' and rolname <> 'postgres')
(select format('CREATE ROLE %I%s%s;', rolname, case when rolbypassrls or rolsuper then ' BYPASSRLS' end, case when not rolinherit then ' NOINHERIT' end)
 from roles order by rolname)
union all
(select distinct format('GRANT %I TO %I;', r.rolname, m.rolname)
 from pg_catalog.pg_auth_members a join roles r on r.oid = a.roleid join roles m on m.oid = a.member order by 1)`

// Nor does it hold the settings that a session starts with. The path spells out "$user", who is not there on a twin.
const settingsQuery = `
select format('ALTER DATABASE %I SET %s;', current_database(), setting) from unnest(array[
  case when current_setting('timezone') not in ('UTC', 'Etc/UTC', 'GMT') then format('timezone = %L', current_setting('timezone')) end,
  (select 'search_path = ' || string_agg(quote_ident(name), ', ') from unnest(current_schemas(false)) name having array_agg(name::text) <> '{public}')
]) setting where setting is not null`

// restrictLine has a random key, which would make each dump differ from the last.
var restrictLine = lazy.Regexp(`(?m)^\\(un)?restrict \w+\n`)

// DumpDatabase gives the roles, the settings and a pg_dump with the given options.
func DumpDatabase(ctx context.Context, conn *pgx.Conn, address string, options ...string) ([]byte, error) {
	rows, _ := conn.Query(ctx, rolesQuery)
	roles, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, err
	}
	rows, _ = conn.Query(ctx, settingsQuery)
	settings, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, err
	}
	var output strings.Builder
	if err := pgdump.Dump(ctx, &output, conn, address, options...); err != nil {
		return nil, err
	}
	schema := restrictLine().ReplaceAllString(output.String(), "")
	// A user mapping holds another server's password, and this file is meant for git.
	for _, statement := range sqltext.Split(schema) {
		if slices.Equal(sqltext.Keywords(statement.SQL, 3), []string{"CREATE", "USER", "MAPPING"}) {
			schema = strings.Replace(schema, statement.SQL+";", "-- A user mapping is left out.", 1)
		}
	}
	return []byte(strings.Join(slices.Concat(roles, settings, []string{schema}), "\n")), nil
}
