// Package journal turns the entries that a trigger has recorded, on a twin or live, into a diff. It also reads and
// rewinds a twin's whole journal. All of that costs what was changed, whatever the size of the data.
package journal

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const (
	// A journal with more entries or bytes than these is too large to undo, or to diff row by row.
	mostEntries = 100_000
	mostBytes   = 64 << 20
	// maxBytes bounds the memory of any one read.
	maxBytes = 512 << 20
)

// ErrTooLarge means that a journal can only be sampled.
var ErrTooLarge = errors.New("there is too much to undo")

//go:embed record.sql
var recordRow string

// spellAlike fixes the text form of a row in a function, whatever the writing session has set.
const spellAlike = `set search_path = pg_catalog, pg_temp set datestyle = 'ISO, MDY' set intervalstyle = postgres
  set timezone = 'UTC' set extra_float_digits = 1 set bytea_output = hex`

// Expand completes the SQL that installs a journal. It fills in :spell_alike, a function's settings, and
// :record_row, the part of a trigger that adds an entry to the table. Each insert there ends with returning.
func Expand(sql, table, returning string) string {
	record := strings.NewReplacer(":journal", table, ":returning", returning).Replace(strings.TrimSpace(recordRow))
	return strings.NewReplacer(":spell_alike", spellAlike, ":record_row", record).Replace(sql)
}

// Settings make a session spell rows as the journal does.
func Settings() map[string]string {
	return map[string]string{
		"DateStyle": "ISO, MDY", "IntervalStyle": "postgres", "TimeZone": "UTC",
		"extra_float_digits": "1", "bytea_output": "hex", "client_encoding": "UTF8",
	}
}

const (
	opInsert   = 'I'
	opUpdate   = 'U'
	opDelete   = 'D'
	opCommand  = 'C'
	opLayout   = 'L'
	opNotify   = 'N'
	opSequence = 'S'
)

// An Entry is one row of the journal. A row's image is its text form, and is empty for no row.
type Entry struct {
	ID    int64
	op    byte
	table uint32
	// writer is a tool call's number, or a transaction's id made negative.
	writer    int64
	old, new  string
	tid       string
	statement string
}

func (e *Entry) isRow() bool { return e.op == opInsert || e.op == opUpdate || e.op == opDelete }

const (
	entryColumns = "id, op, relid, call, old, new, tid, statement"
	entriesAfter = "select " + entryColumns + " from shipyard.journal where id > $1 or op = 'L' order by id"
)

// Read selects the entries after the given one, and the layouts that are needed to read them.
func Read(after int64) pgtext.Statement {
	s := pgtext.SQL(entriesAfter, strconv.FormatInt(after, 10))
	s.MaxBytes = maxBytes
	return s
}

// Load returns what Read selects, or ErrTooLarge. Its last entry may stand for a sequence that was set
// in a transaction which rolled back.
func Load(ctx context.Context, conn *pgtext.Conn, after int64) ([]Entry, error) {
	results, err := conn.Run(ctx, Loading(after)...)
	if err != nil {
		return nil, err
	}
	return Loaded(results)
}

// Loading has Load's statements, for a caller that sends them with others.
func Loading(after int64) []pgtext.Statement {
	read := Read(after)
	read.SQL, read.MaxBytes = read.SQL+" limit "+strconv.Itoa(mostEntries+1), mostBytes
	return []pgtext.Statement{read, roleCommands, lastSet}
}

// Loaded takes the results of Loading.
func Loaded(results []pgtext.Result) ([]Entry, error) {
	if results[0].Cut || results[0].Count > mostEntries {
		return nil, ErrTooLarge
	}
	results[0].Rows = slices.Concat(results[0].Rows, results[1].Rows, results[2].Rows)
	return Parse(results[0])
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
		writer, _ := strconv.ParseInt(string(row[3]), 10, 64)
		entries[i] = Entry{id, row[1][0], uint32(table), writer, string(row[4]), string(row[5]), string(row[6]), string(row[7])}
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

// Name is empty for a table that the catalogue lacks.
func (t Tables) Name(oid uint32) string { return t.byOID[oid].GetName() }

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
		if !e.isRow() {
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
