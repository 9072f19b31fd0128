// Package dbsample reads some rows of a real database, with the rows that belong to them, and
// replaces what is personal or secret. Text that it cannot judge is left out.
package dbsample

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
)

// MaxRows limits a sample, with all its parents and children.
const MaxRows = 20_000

//go:embed tables.sql
var tablesQuery string

// Row-level security would hide a parent in silence. Switched off, it is an error instead.
const settings = `set local row_security = off; set local statement_timeout = '60s'; set local lock_timeout = '5s';
set local datestyle = 'ISO'; set local intervalstyle = 'postgres'; set local extra_float_digits = 1;
set local bytea_output = 'hex'; set local jit = off`

// Request says which rows to take.
type Request struct {
	Table, Where string
	Limit        int
	// Keep and Sensitive name columns as TABLE.COLUMN.
	Keep, Sensitive []string
}

// Sample is safe to write down. Its lists name columns as TABLE.COLUMN.
type Sample struct {
	Rows     map[string][]map[string]any
	Replaced []string
	// Blanked could not be judged. Kept is text that stays.
	Blanked, Kept []string
}

type table struct {
	ID                int64
	Name, SQL, Source string
	Order             []string
	Columns           []*column
	Checks            map[string]string
	Keys              []*foreignKey

	children []*foreignKey
	rows     [][]*string
	seen     map[place]bool
}

type column struct {
	Name, Type, Category, Element string
	NotNull, Generated, Unique    bool
	Length                        int
	// Label is an enum's first, and Rules are the checks that read the column.
	Label, Rules string

	table  *table
	parent *column
}

func (c *column) String() string { return c.table.Name + "." + c.Name }

type foreignKey struct {
	ParentID            int64
	Columns, Referenced []string

	child, parent *table
}

// A place tells rows apart within one snapshot, even in a table without a key.
type place struct{ partition, ctid string }

type reader struct {
	tx     pgx.Tx
	tables []*table
	total  int
}

// Take reads in one read-only snapshot.
func Take(ctx context.Context, conn *pgx.Conn, request Request) (*Sample, error) {
	tx, err := conn.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly})
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	r := &reader{tx: tx}
	if err := r.readTables(ctx); err != nil {
		return nil, err
	}
	var names, columns []string
	for _, t := range r.tables {
		names = append(names, t.Name)
		for _, c := range t.Columns {
			columns = append(columns, c.String())
		}
	}
	at := slices.Index(names, strings.TrimPrefix(request.Table, "public."))
	if at < 0 {
		return nil, fmt.Errorf("there is no table %q%s", request.Table, suggest.Hint(request.Table, names))
	}
	for _, name := range request.Keep {
		if !slices.Contains(columns, name) {
			return nil, fmt.Errorf("--keep takes TABLE.COLUMN, and there is no %q%s", name, suggest.Hint(name, columns))
		}
	}
	root := r.tables[at]
	found, err := r.fetch(ctx, root, request.Where, request.Limit)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("no row of %s matches", root.Name)
	}
	if err := r.follow(ctx, batch{root, found}); err != nil {
		return nil, err
	}
	sample := replace(r.tables, request)
	return sample, r.check(ctx, sample)
}

func (r *reader) readTables(ctx context.Context) (err error) {
	if _, err := r.tx.Exec(ctx, settings); err != nil {
		return err
	}
	rows, _ := r.tx.Query(ctx, tablesQuery, pgx.QueryExecModeDescribeExec)
	if r.tables, err = pgx.CollectRows(rows, pgx.RowToAddrOf[table]); err != nil {
		return err
	}
	byID := map[int64]*table{}
	for _, t := range r.tables {
		byID[t.ID], t.seen = t, map[place]bool{}
	}
	for _, t := range r.tables {
		for _, c := range t.Columns {
			c.table = t
		}
		for _, key := range t.Keys {
			key.child, key.parent = t, byID[key.ParentID]
			key.parent.children = append(key.parent.children, key)
			for i, name := range key.Columns {
				t.column(name).parent = key.parent.column(key.Referenced[i])
			}
		}
	}
	return nil
}

func (t *table) column(name string) *column {
	return t.Columns[slices.IndexFunc(t.Columns, func(c *column) bool { return c.Name == name })]
}

// A batch is rows whose keys have not been followed yet.
type batch struct {
	table *table
	rows  []place
}

// follow takes all descendants, and then every parent. A parent's other children are not taken, or one
// order would bring its country, and so every customer.
func (r *reader) follow(ctx context.Context, first batch) error {
	all := []batch{first}
	step := func(from batch, own []string, to *table, theirs []string) error {
		var partitions, ctids []string
		for _, row := range from.rows {
			partitions, ctids = append(partitions, row.partition), append(ctids, row.ctid)
		}
		where := fmt.Sprintf(`(%s) in (select %s from %s where ctid = any ($2::text[]::tid[])
			and (tableoid, ctid) in (select * from unnest($1::text[]::oid[], $2::text[]::tid[])))`,
			list(theirs, ""), list(own, ""), from.table.Source)
		found, err := r.fetch(ctx, to, where, MaxRows+1, partitions, ctids)
		if len(found) > 0 {
			all = append(all, batch{to, found})
		}
		return err
	}
	for i := 0; i < len(all); i++ {
		for _, key := range all[i].table.children {
			if err := step(all[i], key.Referenced, key.child, key.Columns); err != nil {
				return err
			}
		}
	}
	for i := 0; i < len(all); i++ {
		for _, key := range all[i].table.Keys {
			if err := step(all[i], key.Columns, key.parent, key.Referenced); err != nil {
				return err
			}
		}
	}
	return nil
}

func list(columns []string, suffix string) string {
	quoted := make([]string, len(columns))
	for i, name := range columns {
		quoted[i] = pgtext.Ident(name) + suffix
	}
	return strings.Join(quoted, ", ")
}

// fetch adds rows to their table, and returns those that are new.
func (r *reader) fetch(ctx context.Context, t *table, where string, limit int, args ...any) (found []place, err error) {
	var names []string
	for _, c := range t.Columns {
		names = append(names, c.Name)
	}
	order := "1, 2"
	if len(t.Order) > 0 {
		order = list(t.Order, "")
	}
	// No table has columns of these names, so they hide none from the order.
	query := fmt.Sprintf(
		"select tableoid::text as xmin, ctid::text as xmax, array[%s] as cmin from %s where (%s\n) order by %s limit %d",
		list(names, "::text"), t.Source, where, order, limit)
	rows, _ := r.tx.Query(ctx, query, append([]any{pgx.QueryExecModeDescribeExec}, args...)...)
	var at place
	var values []*string
	_, err = pgx.ForEachRow(rows, []any{&at.partition, &at.ctid, &values}, func() error {
		if !t.seen[at] {
			t.seen[at], t.rows, found = true, append(t.rows, values), append(found, at)
			r.total++
		}
		if values = nil; r.total > MaxRows {
			return fmt.Errorf("the sample grows past %d rows, which is the limit; start from fewer rows", MaxRows)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", t.Name, err)
	}
	return found, nil
}
