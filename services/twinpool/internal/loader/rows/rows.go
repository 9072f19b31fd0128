// Package rows reads a table's rows from CSV or JSON as people save them, and spells each value
// as Postgres reads it. Where a value could mean two things, it asks rather than guesses.
package rows

import (
	"io"
	"path"
	"strings"
	"unicode"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

// Column is a column of the table to fill.
type Column struct {
	*twinv1.Column
	HasDefault bool
}

// State says whether a cell has a value.
type State int

// The states of a cell.
const (
	Default State = iota
	Null
	Value
)

// Cell is what a row puts in one column.
type Cell struct {
	State State
	Text  string
}

// File is a file of rows, and the table that they are for.
type File struct {
	Path    string
	Open    func() (io.ReadCloser, error)
	Table   string
	Columns []Column
}

// A field is a value as the file has it.
type field struct {
	form form
	text string
}

type form int

const (
	missing form = iota
	// blank is an empty cell, which means whatever "nothing" can mean in its column.
	blank
	typed
	jsonValue
)

type reader struct {
	File
	names *Names
	// separator is 0 for JSON.
	separator byte
	// habits has an entry per column, once a value has needed them.
	habits []habit
}

// Each calls yield with the cells of each row, one per column. It reuses the slice.
func (f File) Each(yield func(line int, cells []Cell) error) error {
	names := make([]string, len(f.Columns))
	for i, column := range f.Columns {
		names[i] = column.GetName()
	}
	r := &reader{File: f, names: NewNames(names)}
	cells := make([]Cell, len(f.Columns))
	return r.records(func(line int, fields []field) (err error) {
		for i, field := range fields {
			if cells[i], err = r.cell(line, i, field); err != nil {
				return err
			}
		}
		return yield(line, cells)
	})
}

// records yields one field per column of the table, and reuses the slice.
func (r *reader) records(yield func(line int, fields []field) error) error {
	content, err := r.Open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	if strings.HasPrefix(strings.ToLower(path.Ext(r.Path)), ".json") {
		return r.readJSON(source.Text(content), yield)
	}
	return r.readCSV(source.Text(content), yield)
}

func (r *reader) column(line int, name string) (int, error) {
	i, ok := r.names.Find(name)
	if !ok {
		return 0, source.Failf(line, "table %q has no column %.80q%s", r.Table, name, r.names.Hint(name))
	}
	return i, nil
}

// Names finds a name whatever its case, spaces and punctuation, unless that fits several.
type Names struct {
	all          []string
	exact, loose map[string]int
}

// NewNames indexes names.
func NewNames(names []string) *Names {
	n := &Names{all: names, exact: map[string]int{}, loose: map[string]int{}}
	for i, name := range names {
		n.exact[name] = i
		if _, taken := n.loose[loosen(name)]; taken {
			i = -1
		}
		n.loose[loosen(name)] = i
	}
	return n
}

// Find returns the index of name.
func (n *Names) Find(name string) (int, bool) {
	if i, ok := n.exact[name]; ok {
		return i, true
	}
	key := loosen(name)
	i, ok := n.loose[key]
	return i, ok && i >= 0 && key != ""
}

// Hint ends a message about a name that was not found.
func (n *Names) Hint(name string) string { return suggest.Hint(strings.TrimSpace(name), n.all) }

func loosen(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, name)
}
