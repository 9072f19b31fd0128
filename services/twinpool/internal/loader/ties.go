package loader

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/roworder"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/catalog"
)

// Guards hold in a slot's own sessions only. Those never change their user, so the first function may be
// immutable, and the planner drops the guards from a keeper's or a sandbox's plans. WHEN OTHERS does not
// catch assert_failure.
const tieFunctions = `
create function pg_catalog.shipyard_guards() returns boolean language sql immutable parallel safe
  return pg_catalog.strpos(session_user::text, '_slot_') operator(pg_catalog.>) 0;
create function pg_catalog.shipyard_tie(tied boolean, clause text) returns bigint language plpgsql stable parallel safe as $$
begin
  if tied then
    raise assert_failure using message = clause, hint = 'shipyard_tie';
  end if;
  return 0;
end $$`

// definitions gives a name, a body, and a statement that holds the body once.
const definitions = `
select 'view ' || name, body, format('create or replace view %s %s as %s', name, 'with (' || array_to_string(reloptions, ', ') || ')', body)
from pg_shipyard_load.user_relations r join pg_catalog.pg_class c using (oid), pg_catalog.pg_get_viewdef(r.oid) body where r.relkind = 'v'
union all
select 'function ' || proname, prosrc, pg_catalog.pg_get_functiondef(p.oid)
from pg_catalog.pg_proc p join pg_catalog.pg_language l on l.oid = prolang
where lanname in ('sql', 'plpgsql') and prosrc ~* 'select' and pronamespace in (select oid from pg_shipyard_load.user_schemas)
  and not exists (select from pg_catalog.pg_depend where classid = 'pg_proc'::regclass and objid = p.oid and deptype = 'e')`

// guardTies makes the project's views and functions fail, in a tool call, where they pick among tied rows.
func (l *loader) guardTies(ctx context.Context) error {
	if _, err := l.Admin.Exec(ctx, tieFunctions); err != nil {
		return err
	}
	type definition struct{ Name, Body, Statement string }
	found, _ := l.Owner.Query(ctx, definitions)
	all, err := pgx.CollectRows(found, pgx.RowToStructByPos[definition])
	if err != nil || len(all) == 0 {
		return err
	}
	tables, err := catalog.Read(ctx, l.Owner)
	if err != nil {
		return err
	}
	schema := roworder.NewSchema(tables)
	for _, d := range all {
		guarded := schema.Definition(d.Body, d.Name)
		if guarded == d.Body {
			continue
		}
		// A drift check compares the digest of the project's own body.
		digest := sha256.Sum256([]byte(d.Body))
		at := strings.LastIndex(d.Statement, d.Body)
		sql := fmt.Sprintf("%s/*shipyard %x*/%s%s", d.Statement[:at], digest[:4], guarded, d.Statement[at+len(d.Body):])
		// One that Postgres does not take with its guards stays as it is.
		if err := l.exec(ctx, sql); err != nil && pgtext.QueryFault(err) == nil {
			return err
		}
	}
	return nil
}
