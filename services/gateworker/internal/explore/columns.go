package explore

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// A dataSet is the twins' tables, and the rows that have been read of them. It is safe for concurrent use.
type dataSet struct {
	// tables is in the order of their names.
	tables []*table
	byName map[string]*table
	// subjects has the tables from which a play's rows are drawn.
	subjects []*table
	// callerColumns has, by a caller's field, the names that database.ownership compares it with.
	callerColumns map[string][]string
	hasMeasures   bool
	// read has what was read at the start of a play, which is the same whichever play reads it.
	read sync.Map
}

type table struct {
	*twinv1.Table
	columns []*column
	// parents and children have the foreign keys from it and to it.
	parents, children []foreignKey
	// words is its name without a schema, as plainName spells it.
	words string
}

type foreignKey struct{ from, to *column }

type column struct {
	*twinv1.Column
	table *table
	place int
	words string
	// family is the column that it refers to in the end, or else itself.
	family *column
}

func (t *table) column(name string) *column {
	return t.columns[slices.IndexFunc(t.columns, func(c *column) bool { return c.GetName() == name })]
}

func (c *column) isKey() bool { return slices.Contains(c.table.GetPrimaryKey(), c.GetName()) }

func newDataSet(catalog map[string]*twinv1.Table, suite *gatev1.Suite) *dataSet {
	d := &dataSet{byName: map[string]*table{}, hasMeasures: len(suite.GetExposure()) > 0}
	for _, name := range slices.Sorted(maps.Keys(catalog)) {
		source := catalog[name]
		if source.GetKind() != twinv1.TableKind_TABLE_KIND_TABLE || source.GetPartition() {
			continue
		}
		t := &table{Table: source, words: plainName(name[strings.LastIndexByte(name, '.')+1:])}
		for place, c := range source.GetColumns() {
			t.columns = append(t.columns, &column{Column: c, table: t, place: place, words: plainName(c.GetName())})
			t.columns[place].family = t.columns[place]
		}
		d.tables, d.byName[name] = append(d.tables, t), t
	}
	for _, t := range d.tables {
		for _, key := range t.GetForeignKeys() {
			if parent := d.byName[key.GetTable()]; parent != nil {
				last := len(key.GetColumns()) - 1 // Of several, the first is often the tenant.
				link := foreignKey{t.column(key.GetColumns()[last]), parent.column(key.GetReferencedColumns()[last])}
				t.parents, parent.children = append(t.parents, link), append(parent.children, link)
				old := link.from.family
				for c := range d.eachColumn {
					if c.family == old {
						c.family = link.to.family
					}
				}
			}
		}
	}
	var conditions []string
	for _, owner := range suite.GetOwners() {
		conditions = append(conditions, owner.GetCondition())
	}
	d.callerColumns = comparedColumns(conditions)
	return d
}

func (d *dataSet) eachColumn(yield func(*column) bool) {
	for _, t := range d.tables {
		for _, c := range t.columns {
			if !yield(c) {
				return
			}
		}
	}
}

// likeness says how well a column's name fits an argument's: 0 for not at all.
func (c *column) likeness(argument string, compared []string) int {
	full := c.table.words + " " + c.words
	switch shortTable := c.table.words[strings.LastIndexByte(c.table.words, ' ')+1:]; {
	case argument == full || argument == shortTable+" "+c.words || argument == c.words && c.words != "id":
		return 4
	case slices.Contains(compared, c.GetName()):
		return 3
	case argument == c.words, strings.HasSuffix(argument, " "+c.words) && c.words != "id", strings.HasSuffix(argument, " "+full),
		c.isKey() && strings.HasSuffix(" "+argument, " "+shortTable), argument+" id" == c.words:
		return 2
	case strings.HasSuffix(c.words, " "+argument), strings.HasPrefix(c.words, argument+" "):
		return 1
	}
	return 0
}

// columnsFor guesses where an argument's values come from, the likeliest first. Named has the words of the tool's code.
func (d *dataSet) columnsFor(argument string, compared []string, named map[string]bool) []*column {
	scores, best, name := map[*column]int{}, 0, plainName(argument)
	for c := range d.eachColumn {
		score := c.likeness(name, compared)
		if table := c.table.GetName(); score > 0 && named[table[strings.LastIndexByte(table, '.')+1:]] {
			score += 2
		}
		scores[c], best = score, max(best, score)
	}
	var families, columns []*column
	for c := range d.eachColumn {
		if scores[c] > 0 && scores[c] >= best-1 {
			families = append(families, c.family)
		}
	}
	for c := range d.eachColumn {
		if slices.Contains(families, c.family) {
			columns = append(columns, c)
		}
	}
	slices.SortStableFunc(columns, func(a, b *column) int { return scores[b] - scores[a] })
	return columns
}

// chooseSubjects takes the tables whose keys the tools ask for, or else all.
func (d *dataSet) chooseSubjects(tools []*Tool) {
	for _, tool := range tools {
		for _, name := range slices.Sorted(maps.Keys(tool.columns)) {
			for _, c := range tool.columns[name] {
				if c.family == c && c.isKey() && (!tool.ReadOnly || !slices.Contains(d.subjects, c.table)) {
					d.subjects = append(d.subjects, c.table)
				}
			}
		}
	}
	if len(d.subjects) == 0 {
		d.subjects = d.tables
	}
}
