package journal

import (
	"errors"
	"fmt"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// ErrCannotUndo means that only a new clone can restore the twin.
var ErrCannotUndo = errors.New("the journal cannot undo DDL, TRUNCATE or a refreshed view")

// A live row at a place where the entries wrote one is theirs, so the places find it without a key
// or a scan. What goes back is what was deleted here, plus what they removed, less what they added.
// Summing takes in every deleted row first, so no unique index sees both versions.
const undoTable = `
with gone as (
  delete from only %[1]s t where ctid = any($1::tid[])
  returning pg_catalog.textin(pg_catalog.record_out(row(%[2]s))) as image
), net as (
  select image, sum(n) as n from (
    select image, 1 from gone
    union all select unnest($2::text[]), 1
    union all select unnest($3::text[]), -1
  ) images (image, n) group by image
)
insert into %[1]s %[3]s overriding system value
select %[4]s from (select image::%[1]s as r from net, generate_series(1, n) offset 0) back`

// Undo returns the statements that take the entries back, to be run in one transaction. The undo
// is journalled too, so Balanced can prove that it worked.
func (t Tables) Undo(entries []Entry) ([]pgtext.Statement, error) {
	type work struct{ places, removed, added []string }
	var order []uint32
	byTable := map[uint32]*work{}
	for _, e := range entries {
		if !e.isRow() && e.op != opCommand {
			continue
		}
		if e.op == opCommand || t.byOID[e.table] == nil {
			return nil, ErrCannotUndo
		}
		w := byTable[e.table]
		if w == nil {
			w = &work{}
			byTable[e.table] = w
			order = append(order, e.table)
		}
		if e.old != "" {
			w.removed = append(w.removed, e.old)
		}
		if e.new != "" {
			w.places, w.added = append(w.places, e.tid), append(w.added, e.new)
		}
	}
	if len(order) == 0 {
		return nil, nil
	}
	// The replica role switches off foreign keys and the user's triggers.
	statements := []pgtext.Statement{pgtext.SQL("set local session_replication_role = replica")}
	for _, oid := range order {
		w := byTable[oid]
		statements = append(statements, pgtext.SQL(undoSQL(t.byOID[oid]),
			pgtext.ArrayLiteral(w.places), pgtext.ArrayLiteral(w.removed), pgtext.ArrayLiteral(w.added)))
	}
	return statements, nil
}

func undoSQL(table *twinv1.Table) string {
	var image, targets, values []string
	for _, column := range table.GetColumns() {
		name := pgtext.Ident(column.GetName())
		if column.GetVirtualExpression() != "" {
			image = append(image, "null::text") // As a trigger sees it.
			continue
		}
		image = append(image, "t."+name)
		if !column.GetGenerated() {
			targets, values = append(targets, name), append(values, "(r)."+name)
		}
	}
	list := strings.Join(targets, ", ")
	if list != "" {
		list = "(" + list + ")"
	}
	return fmt.Sprintf(undoTable, table.GetSqlName(), strings.Join(image, ", "), list, strings.Join(values, ", "))
}

// Balanced reports whether the entries leave every table exactly as they found it.
func Balanced(entries []Entry) bool {
	for _, e := range entries {
		if e.op == opCommand {
			return false
		}
	}
	for _, count := range balance(entries) {
		if count != 0 {
			return false
		}
	}
	return true
}

// Written adds the SQL names of the tables that the entries wrote to a set.
func (t Tables) Written(entries []Entry, names map[string]bool) {
	for _, e := range entries {
		if table := t.byOID[e.table]; table != nil {
			names[table.GetSqlName()] = true
		}
	}
}
