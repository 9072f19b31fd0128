package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// mostPlaced bounds the tables whose order of loading is kept. Larger ones are sorted by their keys.
const mostPlaced = 10_000

// A row that was not loaded comes later, in the order in which the journal saw it inserted.
const installPlaces = `
set session_replication_role = replica;
create table shipyard.places (relid oid, key text, place bigint, primary key (relid, key));
create function pg_catalog.shipyard_place(of_table oid, of_key text) returns bigint language plpgsql stable strict security definer
  set search_path = pg_catalog, pg_temp
as $$
begin
  return coalesce(
    (select place from shipyard.places where relid = of_table and key = of_key),
    (select 1000000 + min(id) from shipyard.journal where relid = of_table and op = 'I' and strpos(new, btrim(of_key, '()')) > 0));
end $$`

// Keys of whole numbers that rise with the rows' places show the order by themselves.
const placeTable = `
with loaded as (
  select tableoid, row(%[2]s)::text as key, row_number() over (order by tableoid, ctid) as place, row_number() over (order by %[2]s) as rank
  from %[1]s
)
insert into shipyard.places select tableoid, key, place from loaded
where not %[3]t or exists (select from loaded where place <> rank) on conflict do nothing`

// placeRows stores the order in which the rows of small tables were loaded, and marks those tables.
func placeRows(ctx context.Context, admin *pgx.Conn, catalog *twinv1.Catalog) error {
	if _, err := admin.Exec(ctx, installPlaces); err != nil {
		return err
	}
	counts := map[uint32]float64{}
	var oid uint32
	var count float64
	rows, _ := admin.Query(ctx, "select oid, reltuples::float8 from pg_class where relkind in ('r', 'p')")
	if _, err := pgx.ForEachRow(rows, []any{&oid, &count}, func() error { counts[oid] = count; return nil }); err != nil {
		return err
	}
	for _, table := range catalog.GetTables() {
		if len(table.GetPrimaryKey()) == 0 || counts[table.GetOid()] > mostPlaced {
			continue
		}
		var key []string
		for _, name := range table.GetPrimaryKey() {
			key = append(key, pgtext.Ident(name))
		}
		numbered := !slices.ContainsFunc(table.GetColumns(), func(c *twinv1.Column) bool {
			return c.GetKind() != twinv1.ColumnKind_COLUMN_KIND_NUMBER && slices.Contains(table.GetPrimaryKey(), c.GetName())
		})
		if table.Placed = !numbered; counts[table.GetOid()] <= 0 {
			continue
		}
		tag, err := admin.Exec(ctx, fmt.Sprintf(placeTable, table.GetSqlName(), strings.Join(key, ", "), numbered))
		if err != nil {
			return err
		}
		table.Placed = table.GetPlaced() || tag.RowsAffected() > 0
	}
	return nil
}
