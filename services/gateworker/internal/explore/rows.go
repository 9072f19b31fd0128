package explore

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const (
	// mostSubjects is how many rows of a starting state plays are built around.
	mostSubjects = 64
	// firstRows of each table are read, to draw subjects and strangers' values from.
	firstRows = 200
	// relatedRows are read along each foreign key.
	relatedRows = 20
	longestCell = 300
)

// A row has an empty text for NULL.
type row []string

// A neighbourhood is a row and those that foreign keys tie to it. It is not changed once it is read.
type neighbourhood struct{ rows map[*table][]row }

// cached is not a lock: two plays may read the same rows at once.
func cached[T any](d *dataSet, key [3]any, read func() (T, error)) (T, error) {
	if known, ok := d.read.Load(key); ok {
		return known.(T), nil
	}
	fresh, err := read()
	if err == nil {
		d.read.Store(key, fresh)
	}
	return fresh, err
}

// cachedRows leaves out the values that a setup makes at random. No other twin has them, so a play or a draft can
// have them only from a tool's result.
func (d *dataSet) cachedRows(session Session, key [3]any, read func() (*neighbourhood, error)) (*neighbourhood, error) {
	return cached(d, key, func() (*neighbourhood, error) {
		n, err := read()
		if err != nil {
			return nil, err
		}
		random, err := session.Random()
		for _, r := range slices.Concat(slices.Collect(maps.Values(n.rows))...) {
			for place, text := range r {
				if random[text] {
					r[place] = ""
				}
			}
		}
		return n, err
	})
}

func (d *dataSet) baseline(start int, session Session) (map[string]string, error) {
	if !d.hasMeasures {
		return nil, nil
	}
	return cached(d, [3]any{"measures", start}, session.Measure)
}

// A lookup selects rows of a table: those with one of some values in a column, or with no column, any.
type lookup struct {
	table  *table
	column *column
	values []string
}

func (l lookup) statement() *twinv1.Statement {
	var cells, order []string
	for _, c := range l.table.columns {
		cells = append(cells, fmt.Sprintf("pg_catalog.left(t.%s::text, %d)", pgtext.Ident(c.GetName()), longestCell))
	}
	for _, name := range l.table.GetPrimaryKey() {
		order = append(order, "t."+pgtext.Ident(name))
	}
	statement, where, limit := &twinv1.Statement{}, "true", firstRows
	if l.column != nil {
		where, limit = "t."+pgtext.Ident(l.column.GetName())+" = any($1)", relatedRows
		statement.Args = []*twinv1.Cell{{Text: new(pgtext.ArrayLiteral(l.values))}}
		// Sorting by the key alone would tempt Postgres to walk the whole of its index.
		order = slices.Insert(order, 0, "t."+pgtext.Ident(l.column.GetName()))
	}
	if len(l.table.GetPrimaryKey()) == 0 {
		order = append(order, "t::text")
	}
	statement.Sql = fmt.Sprintf("select %s from %s t where %s order by %s limit %d",
		strings.Join(cells, ", "), l.table.GetSqlName(), where, strings.Join(order, ", "), limit)
	return statement
}

// find gives no rows for a lookup that fails, as one does whose values are of another type.
func find(session Session, lookups []lookup) ([][]row, error) {
	if len(lookups) == 0 {
		return nil, nil
	}
	statements := make([]*twinv1.Statement, len(lookups))
	for i, l := range lookups {
		statements[i] = l.statement()
	}
	results, err := session.Query(statements)
	found := make([][]row, len(lookups))
	for i, result := range results {
		for _, source := range result.GetRows() {
			r := make(row, len(source.GetCells()))
			for place, cell := range source.GetCells() {
				r[place] = cell.GetText()
			}
			found[i] = append(found[i], r)
		}
	}
	return found, err
}

// everyone has the first rows of every table.
func (d *dataSet) everyone(session Session, start int) (*neighbourhood, error) {
	return d.cachedRows(session, [3]any{"everyone", start}, func() (*neighbourhood, error) {
		lookups := make([]lookup, len(d.tables))
		for i, t := range d.tables {
			lookups[i] = lookup{table: t}
		}
		found, err := find(session, lookups)
		n := &neighbourhood{map[*table][]row{}}
		for i, rows := range found {
			n.add(d.tables[i], rows)
		}
		return n, err
	})
}

// add returns the rows that are new.
func (n *neighbourhood) add(t *table, rows []row) (added []row) {
	known := len(n.rows[t])
	for _, r := range rows {
		if !slices.ContainsFunc(n.rows[t][:known], func(other row) bool { return slices.Equal(r, other) }) {
			n.rows[t], added = append(n.rows[t], r), append(added, r)
		}
	}
	return added
}

// aroundCaller has no rows if none can be told to be the caller's.
func (d *dataSet) aroundCaller(session Session, start int, callerJSON string) (*neighbourhood, error) {
	return d.cachedRows(session, [3]any{"caller", start, callerJSON}, func() (*neighbourhood, error) {
		caller := exact.Object(callerJSON)
		var lookups []lookup
		for _, field := range slices.Sorted(maps.Keys(caller)) {
			var values []string
			exact.Walk(caller[field], func(leaf any) { values = append(values, exact.Text(leaf)) })
			for _, c := range d.columnsFor(field, d.callerColumns["caller."+field], nil) {
				if c.family == c {
					lookups = append(lookups, lookup{c.table, c, values})
				}
			}
		}
		n := &neighbourhood{map[*table][]row{}}
		found, err := find(session, lookups)
		for i, rows := range found {
			n.add(lookups[i].table, rows)
		}
		if err != nil {
			return nil, err
		}
		return n, d.spread(session, n, down, down, down, up, up)
	})
}

// aroundSubject draws a row by its number, and reads its owner's rows too.
func (d *dataSet) aroundSubject(session Session, start, subject int) (*neighbourhood, error) {
	everyone, err := d.everyone(session, start)
	if err != nil {
		return nil, err
	}
	n := &neighbourhood{map[*table][]row{}}
	tables := slices.DeleteFunc(slices.Clone(d.subjects), func(t *table) bool { return len(everyone.rows[t]) == 0 })
	if len(tables) == 0 {
		return n, nil
	}
	rng := rand.New(rand.NewPCG(uint64(subject), 1))
	t := oneOf(rng, tables)
	place := rng.IntN(len(everyone.rows[t]))
	return d.cachedRows(session, [3]any{t, start, place}, func() (*neighbourhood, error) {
		n.add(t, everyone.rows[t][place:place+1])
		return n, d.spread(session, n, up, down, down, up, up)
	})
}

// A direction follows the foreign keys of a table, up to its parents or down to its children.
type direction bool

const up, down direction = true, false

// spread adds related rows, a step at a time. Each row is followed once in each direction.
func (d *dataSet) spread(session Session, n *neighbourhood, steps ...direction) error {
	followed := map[direction]map[*table]int{up: {}, down: {}}
	for _, step := range steps {
		var lookups []lookup
		for _, t := range d.tables {
			rows, keys := n.rows[t][followed[step][t]:], t.children
			if followed[step][t] = len(n.rows[t]); step == up {
				keys = t.parents
			}
			for _, key := range keys {
				own, other := key.to, key.from
				if step == up {
					own, other = other, own
				}
				var values []string
				for _, r := range rows {
					if r[own.place] != "" {
						values = append(values, r[own.place])
					}
				}
				if len(values) > 0 {
					lookups = append(lookups, lookup{other.table, other, values})
				}
			}
		}
		found, err := find(session, lookups)
		if err != nil {
			return err
		}
		for i, rows := range found {
			n.add(lookups[i].table, rows)
		}
	}
	return nil
}
