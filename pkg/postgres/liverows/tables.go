package liverows

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/journal"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// A Table is the shape of a live one.
type Table struct {
	OID uint32
	// Root is its own id, unless it is a partition.
	Root      uint32
	Name, SQL string
	// From reads its rows, and none of a table that inherits from it.
	From    string
	Columns []Column
	Key     []string
	// Parents are the tables that it refers to, and Children those that refer to it.
	Parents, Children []Reference
}

// A Column has a type that can be cast to.
type Column struct {
	Name, Type                    string
	Generated, Virtual, Defaulted bool
}

// A Reference is a foreign key, seen from one of its ends.
type Reference struct {
	Table        string
	Ours, Theirs []string
}

// describeTables needs a condition on c.
const describeTables = `with named as not materialized (
  select c.oid, c.relkind, c.relispartition, c.relname, ` + tableName + ` as name,
    pg_catalog.format('%I.%I', n.nspname, c.relname) as sql
  from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace where c.relkind in ('r', 'p')
), keys as not materialized (
  select conrelid, confrelid, contype,
    array(select attname from pg_catalog.unnest(conkey) with ordinality u (number, place)
      join pg_catalog.pg_attribute on attrelid = conrelid and attnum = number order by place) as own,
    array(select attname from pg_catalog.unnest(confkey) with ordinality u (number, place)
      join pg_catalog.pg_attribute on attrelid = confrelid and attnum = number order by place) as referenced
  from pg_catalog.pg_constraint where contype = 'p' or contype = 'f' and conparentid = 0
)
select pg_catalog.json_build_object(
  'oid', c.oid::bigint, 'root', coalesce(pg_catalog.pg_partition_root(c.oid)::oid, c.oid)::bigint,
  'name', c.name, 'sql', c.sql, 'from', case c.relkind when 'p' then '' else 'only ' end || c.sql,
  'columns', (select pg_catalog.json_agg(pg_catalog.json_build_object(
      'name', attname, 'type', pg_catalog.format_type(atttypid, -1), 'generated', attgenerated <> '',
      'virtual', attgenerated = 'v', 'defaulted', atthasdef or attidentity <> '') order by attnum)
    from pg_catalog.pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped),
  'key', (select own from keys where conrelid = c.oid and contype = 'p'),
  'parents', (select pg_catalog.json_agg(pg_catalog.json_build_object('table', name, 'ours', own, 'theirs', referenced))
    from keys join named on named.oid = confrelid where conrelid = c.oid),
  'children', (select pg_catalog.json_agg(pg_catalog.json_build_object('table', name, 'ours', referenced, 'theirs', own))
    from keys join named on named.oid = conrelid where confrelid = c.oid))
from named c where `

func describe(ctx context.Context, conn *pgtext.Conn, condition, argument string) ([]*Table, error) {
	results, err := conn.Run(ctx, pgtext.SQL(describeTables+condition, argument))
	if err != nil {
		return nil, err
	}
	tables := make([]*Table, len(results[0].Rows))
	for i, row := range results[0].Rows {
		if err := json.Unmarshal(row[0], &tables[i]); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// Tables finds tables by the names that users give them, and remembers each. It is for one transaction.
type Tables map[string]*Table

// Named returns nil if there is no such table.
func (all Tables) Named(ctx context.Context, conn *pgtext.Conn, name string) (*Table, error) {
	if _, known := all[name]; !known {
		found, err := describe(ctx, conn, "c.name = $1", name)
		if err != nil {
			return nil, err
		}
		all[name] = append(found, nil)[0]
	}
	return all[name], nil
}

// Stored lists the columns that a change has.
func (t *Table) Stored() (names []string) {
	for _, column := range t.Columns {
		if !column.Virtual {
			names = append(names, column.Name)
		}
	}
	return names
}

// Column returns the zero value if there is none.
func (t *Table) Column(name string) Column {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return t.Columns[i]
	}
	return Column{}
}

// Layouts remembers how to read the entries of each table. It is safe for concurrent use, and the zero value is ready.
type Layouts struct {
	// known has a table and its root, by a stamp that changes with their names and columns.
	known sync.Map
}

// catalog describes the tables that a transaction has written to.
func (l *Layouts) catalog(ctx context.Context, conn *pgtext.Conn, written []locked) (journal.Tables, error) {
	catalog := &twinv1.Catalog{}
	for _, table := range written {
		layout, ok := l.known.Load(table.stamp)
		if !ok {
			found, err := describe(ctx, conn, "c.oid in ($1::oid, pg_catalog.pg_partition_root($1::oid)::oid)", table.oid)
			if err != nil {
				return journal.Tables{}, fmt.Errorf("describe %s: %w", table.name, err)
			}
			layout = layoutsOf(found, table.name)
			l.known.Store(table.stamp, layout)
		}
		catalog.Tables = append(catalog.Tables, layout.([]*twinv1.Table)...)
	}
	return journal.NewTables(catalog), nil
}

func layoutsOf(tables []*Table, root string) (layouts []*twinv1.Table) {
	for _, t := range tables {
		layout := &twinv1.Table{Oid: t.OID, Name: t.Name, PrimaryKey: t.Key, Partition: t.Root != t.OID}
		if layout.GetPartition() {
			layout.Ancestors = []string{root}
		}
		for _, column := range t.Columns {
			described := &twinv1.Column{Name: column.Name}
			if column.Virtual {
				described.VirtualExpression = "null" // As a trigger sees it.
			}
			layout.Columns = append(layout.Columns, described)
		}
		layouts = append(layouts, layout)
	}
	return layouts
}
