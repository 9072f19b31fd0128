// Package journal records every change to a twin, and turns that record into a diff or an undo.
// Both cost what was changed, whatever the size of the data.
package journal

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/pgtext"
)

// maxBytes bounds the memory that one attempt's writes can take.
const maxBytes = 512 << 20

//go:embed install.sql
var install string

// InstallSQL adds the journal to a loaded template. Only the keeper role can read or change it.
func InstallSQL(keeper string) string {
	return strings.ReplaceAll(install, ":keeper", pgtext.Ident(keeper))
}

// Settings make a session spell rows as the journal does.
func Settings() map[string]string {
	return map[string]string{
		"DateStyle": "ISO, MDY", "IntervalStyle": "postgres", "TimeZone": "UTC",
		"extra_float_digits": "1", "bytea_output": "hex", "client_encoding": "UTF8",
	}
}

const (
	opUpdate  = 'U'
	opCommand = 'C'
	opLayout  = 'L'
)

// An Entry is one row of the journal. A row's image is its text form, and is empty for no row.
type Entry struct {
	ID       int64
	op       byte
	table    uint32
	call     int32
	old, new string
	tid      string
}

const entryColumns = "id, op, relid, call, old, new, tid"

// Read selects the entries after the given one, and the layouts that are needed to read them.
func Read(after int64) pgtext.Statement {
	s := pgtext.SQL("select "+entryColumns+" from shipyard.journal where id > $1 or op = 'L' order by id", strconv.FormatInt(after, 10))
	s.MaxBytes = maxBytes
	return s
}

// After picks from entries what Read would select.
func After(entries []Entry, after int64) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.ID <= after && e.op != opLayout })
}

// Drain empties the journal and returns its entries, in no order.
func Drain() pgtext.Statement {
	return pgtext.Statement{SQL: "delete from shipyard.journal returning " + entryColumns, MaxBytes: maxBytes}
}

// Parse decodes the result of Read or Drain.
func Parse(result pgtext.Result) ([]Entry, error) {
	if result.Cut {
		return nil, fmt.Errorf("the attempt wrote %d rows, more than the %d MiB that a diff can hold", result.Count, maxBytes>>20)
	}
	entries := make([]Entry, len(result.Rows))
	for i, row := range result.Rows {
		id, _ := strconv.ParseInt(string(row[0]), 10, 64)
		table, _ := strconv.ParseUint(string(row[2]), 10, 32)
		call, _ := strconv.ParseInt(string(row[3]), 10, 32) // 0 for a write outside any tool call.
		entries[i] = Entry{id, row[1][0], uint32(table), int32(call), string(row[4]), string(row[5]), string(row[6])}
	}
	return entries, nil
}

// Tables indexes a catalogue for the journal.
type Tables struct {
	byOID  map[uint32]*twinv1.Table
	byName map[string]*twinv1.Table
}

// NewTables indexes the template's catalogue. A clone keeps its template's object ids.
func NewTables(catalog *twinv1.Catalog) Tables {
	tables := Tables{map[uint32]*twinv1.Table{}, map[string]*twinv1.Table{}}
	for _, table := range catalog.GetTables() {
		tables.byOID[table.GetOid()] = table
		tables.byName[table.GetName()] = table
	}
	return tables
}

// root is the table that users know a partition's rows by.
func (t Tables) root(table *twinv1.Table) *twinv1.Table {
	for table.GetPartition() {
		table = t.byName[table.GetAncestors()[0]]
	}
	return table
}

// A rowKey is one row image in one table.
type rowKey struct {
	table uint32
	image string
}

// balance counts how many copies of each row the entries add. A negative count is a removal.
func balance(entries []Entry) map[rowKey]int {
	counts := make(map[rowKey]int, 2*len(entries))
	for _, e := range entries {
		if e.op == opCommand || e.op == opLayout {
			continue
		}
		if e.old != "" {
			counts[rowKey{e.table, e.old}]--
		}
		if e.new != "" {
			counts[rowKey{e.table, e.new}]++
		}
	}
	return counts
}
