// Package lineage follows sensitive columns through SQL, to the names under which their values come
// out. It reads tokens and not grammar, so where it cannot tell, it takes a value to be sensitive.
package lineage

import (
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// Everything stands for all the columns of a relation, or for a function's whole result.
const Everything = "*"

// Sources lists the sensitive columns of each table and view by its bare name, and of each function as NAME().
type Sources map[string][]string

// A Tracer knows where a schema keeps its sensitive values. It is safe for concurrent use.
type Tracer struct {
	// declared names are sensitive wherever they stand.
	declared []string
	sources  Sources
}

// New takes the columns that a project lists, as COLUMN or TABLE.COLUMN, and what Discover found from them.
// It returns nil if there are none.
func New(columns []string, discovered Sources) *Tracer {
	if len(columns) == 0 {
		return nil
	}
	t := &Tracer{sources: Sources{}}
	maps.Copy(t.sources, discovered)
	for _, column := range columns {
		path := strings.Split(column, ".")
		name := path[len(path)-1]
		if t.declared = append(t.declared, name); len(path) > 1 {
			t.add(path[len(path)-2], name)
		}
	}
	return t
}

// With returns a Tracer that also knows of some copies, as TABLE.COLUMN. It is t itself if none is new.
func (t *Tracer) With(copies []string) *Tracer {
	wider := t
	for _, each := range copies {
		table, column, _ := strings.Cut(each, ".")
		if !slices.Contains(wider.sources[table], column) {
			wider = &Tracer{t.declared, maps.Clone(wider.sources)}
			wider.add(table, column)
		}
	}
	return wider
}

// add reports whether the column is new.
func (t *Tracer) add(source, column string) bool {
	if slices.Contains(t.sources[source], column) {
		return false
	}
	t.sources[source] = slices.Sorted(slices.Values(append(slices.Clone(t.sources[source]), column)))
	return true
}

// A Taint says what of a value is sensitive. The zero Taint is of a value that has nothing to hide.
type Taint struct {
	// Whole means all of it, and Mixed that it may be more than a copy of one column.
	Whole, Mixed bool
	// Keys name the sensitive fields of a row or a JSON object, at any depth.
	Keys []string
}

var mixed = Taint{Whole: true, Mixed: true}

// Any reports whether some of the value is sensitive.
func (t Taint) Any() bool { return t.Whole || len(t.Keys) > 0 }

func (t Taint) or(other Taint) Taint {
	keys := slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.Keys, other.Keys))))
	return Taint{t.Whole || other.Whole, t.Mixed || other.Mixed, keys}
}

// A Statement is what one piece of SQL does with sensitive values.
type Statement struct {
	// Reads means that it has a sensitive value in hand somewhere, if only in a condition.
	Reads bool
	// Written lists the columns that it copies one into.
	Written Sources
	// Literals are its strings, which may be what joins a sensitive value to others.
	Literals []string
	result   shape
}

// Trace reads one statement.
func (t *Tracer) Trace(sql string) *Statement {
	r := &reader{Tracer: t, Statement: &Statement{Written: Sources{}}}
	nodes := r.parse(sql)
	r.result = r.query(nodes, nil)
	r.Reads = r.mentions(nodes) || r.result.any()
	return r.Statement
}

// Fields returns the taint of each column of the result, given the names that Postgres gave them.
func (s *Statement) Fields(names []string) []Taint {
	result := s.result
	inOrder := !result.loose && len(result.columns) == len(names)
	if !inOrder && slices.ContainsFunc(result.columns, func(c column) bool { return c.Any() && !slices.Contains(names, c.name) }) {
		result.opaque = true // It is one of them, and there is no telling which.
	}
	taints := make([]Taint, len(names))
	for i, name := range names {
		if inOrder && !result.opaque {
			taints[i] = result.columns[i].Taint
		} else {
			taints[i] = result.column(name)
		}
	}
	return taints
}

type column struct {
	name string
	Taint
}

// A shape is what is known of the columns of a relation or a query.
type shape struct {
	columns []column
	// loose means that there are other columns, so places mean nothing. opaque means that those are sensitive.
	loose, opaque bool
}

func (s shape) any() bool { return s.row().Any() }

func (s shape) column(name string) (taint Taint) {
	if s.opaque {
		return mixed
	}
	for _, c := range s.columns {
		if c.name == name {
			taint = taint.or(c.Taint)
		}
	}
	return taint
}

// row is the taint of a whole row.
func (s shape) row() (taint Taint) {
	if s.opaque {
		return mixed
	}
	for _, c := range s.columns {
		taint = taint.or(under(c.name, c.Taint))
	}
	return taint
}

// under is the taint of an object that has a value under a key.
func under(key string, value Taint) Taint {
	if value.Whole {
		return Taint{Mixed: value.Mixed, Keys: []string{key}}
	}
	return value
}

// renamed gives the first columns other names.
func (s shape) renamed(names []string) shape {
	if len(names) == 0 {
		return s
	}
	if s.loose || len(names) > len(s.columns) {
		return shape{loose: true, opaque: s.any()}
	}
	s.columns = slices.Clone(s.columns)
	for i, name := range names {
		s.columns[i].name = name
	}
	return s
}

// union has the names of the first shape, and the values of both.
func (s shape) union(other shape) shape {
	if !other.any() {
		return s
	}
	if s.loose || other.loose || len(s.columns) != len(other.columns) {
		return unknown
	}
	s.columns = slices.Clone(s.columns)
	for i, c := range other.columns {
		s.columns[i].Taint = s.columns[i].or(c.Taint)
	}
	return s
}

// readsAnyTable matches what Postgres has that can give the values of any column.
var readsAnyTable = lazy.Regexp(`^(\w+_to_xml\w*|dblink\w*|crosstab\d?|ts_stat)\(\)$|^pg_stat(s|istic)(_ext\w*)?$`)

// source is the shape of a table, a view or a function.
func (t *Tracer) source(name string) shape {
	s := shape{loose: true, opaque: readsAnyTable().MatchString(name)}
	for _, each := range t.sources[name] {
		if each == Everything {
			s.opaque = true
		} else {
			s.columns = append(s.columns, column{each, Taint{Whole: true, Mixed: !slices.Contains(t.declared, each)}})
		}
	}
	return s
}
