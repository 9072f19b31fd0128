package starter

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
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

var keywordPassword = regexp.MustCompile(`(^|\s)password\s*=\s*('(\\.|[^'\\])*'|\S*)`)

// withoutPassword keeps the password off a command line, where other users could read it.
func withoutPassword(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme == "" {
		return keywordPassword.ReplaceAllString(address, "")
	}
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	u.RawQuery = strings.Join(
		slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool { return strings.HasPrefix(pair, "password=") }),
		"&",
	)
	return u.String()
}

func dumpSchema(ctx context.Context, conn *pgx.Conn, address string) ([]byte, error) {
	var major int
	if err := conn.QueryRow(ctx, "select current_setting('server_version_num')::int / 10000").Scan(&major); err != nil {
		return nil, err
	}
	program, err := localpg.FindClient(ctx, "pg_dump", major)
	if err != nil {
		return nil, err
	}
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
	var complaints bytes.Buffer
	dump := exec.CommandContext(
		ctx,
		program,
		"--schema-only",
		"--no-password",
		"--no-subscriptions",
		"--no-publications",
		"--no-tablespaces",
		"--no-security-labels",
		"--encoding=UTF8",
		"--lock-wait-timeout=30s",
		"--dbname="+withoutPassword(address),
	)
	dump.Env, dump.Stderr = append(os.Environ(), "PGPASSWORD="+conn.Config().Password), &complaints
	output, err := dump.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", program, err, strings.TrimSpace(complaints.String()))
	}
	schema := string(output)
	// A user mapping holds another server's password, and this file is meant for git.
	for _, statement := range sqltext.Split(schema) {
		if slices.Equal(sqltext.Keywords(statement.SQL, 3), []string{"CREATE", "USER", "MAPPING"}) {
			schema = strings.Replace(schema, statement.SQL+";", "-- A user mapping is left out.", 1)
		}
	}
	return []byte(strings.Join(slices.Concat(roles, settings, []string{schema}), "\n")), nil
}
