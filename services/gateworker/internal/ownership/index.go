package ownership

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// blocksAtOnce is 2 MiB of a table.
const blocksAtOnce = 256

// An Index has the texts that owned rows hold, so that most results are cleared without asking the twin.
// It is not changed once it is made.
type Index struct {
	places  map[key]place
	columns []Column
	// texts has the values whole, in an index of changes.
	texts []string
}

// A Column is where a text was found.
type Column struct{ Table, Name string }

func (c Column) String() string { return c.Table + "." + c.Name }

type place struct {
	column int32
	alone  bool
	// login means that it counts inside a sentence, even as one word without a capital.
	login bool
}

var loginColumn = lazy.Regexp(`(?i)login|user_?name|screen_?name|nick|handle$|password|secret|token$`)

func (r *Rules) adder(x *Index, column Column) func(string) {
	at := slices.Index(x.columns, column)
	if at < 0 {
		at, x.columns = len(x.columns), append(x.columns, column)
	}
	login := r.logins[column.Name]
	return func(value string) {
		if k, alone, telling := keyOf(value); telling {
			if known, ok := x.places[k]; !ok || known.alone && (!alone || login) {
				x.places[k] = place{int32(at), alone && !login, login}
			}
		}
	}
}

func textColumns(table *twinv1.Table) (columns []*twinv1.Column) {
	for _, column := range table.GetColumns() {
		switch column.GetKind() {
		case twinv1.ColumnKind_COLUMN_KIND_TEXT, twinv1.ColumnKind_COLUMN_KIND_JSON, twinv1.ColumnKind_COLUMN_KIND_ARRAY:
			columns = append(columns, column)
		default:
			if column.GetHasParts() {
				columns = append(columns, column)
			}
		}
	}
	return columns
}

var betweenParts = lazy.Regexp(`[(){}<>",=]+`)

// selectTexts is SQL for a column's texts, in a form that keeps them apart as JSON.
func selectTexts(row string, column *twinv1.Column) string {
	value := row + "." + pgtext.Ident(column.GetName())
	if column.GetHasParts() {
		return fmt.Sprintf("pg_catalog.regexp_split_to_array(%s::text, '%s')", value, betweenParts())
	}
	return value
}

// withText lists the tables that have rows and text of their own. Those with owners come first, nearest to the
// owner first, so that a value is known by the column that others copy.
func (r *Rules) withText() (tables []*twinv1.Table) {
	for _, name := range slices.Sorted(maps.Keys(r.tables)) {
		if table := r.tables[name]; table.GetKind() == twinv1.TableKind_TABLE_KIND_TABLE && textColumns(table) != nil {
			tables = append(tables, table)
		}
	}
	distance := func(table *twinv1.Table) int {
		if paths := r.paths[r.wholeOf(table)]; len(paths) > 0 {
			return len(paths[0].keys)
		}
		return len(r.tables)
	}
	slices.SortStableFunc(tables, func(a, b *twinv1.Table) int { return distance(a) - distance(b) })
	return tables
}

// wholeOf names the table that a partition's rows are known by.
func (r *Rules) wholeOf(table *twinv1.Table) string {
	for table.GetPartition() {
		table = r.tables[table.GetAncestors()[0]]
	}
	return table.GetName()
}

// ReadSeed indexes a twin that has had no setup. It leaves out the values that a table without owners has too.
func (r *Rules) ReadSeed(twin Twin) (*Index, error) {
	x, sizes := &Index{places: map[key]place{}}, &twinv1.Inspect{}
	tables := slices.DeleteFunc(r.withText(), func(table *twinv1.Table) bool { return r.logs[r.wholeOf(table)] })
	for _, table := range tables {
		sizes.Queries = append(sizes.Queries, &twinv1.Statement{
			Sql:  "select pg_catalog.pg_relation_size($1) / pg_catalog.current_setting('block_size')::int",
			Args: []*twinv1.Cell{{Text: new(table.GetSqlName())}},
		})
	}
	results, err := ask(twin, sizes)
	for i, result := range results {
		blocks, _ := strconv.Atoi(result.GetRows()[0].GetCells()[0].GetText())
		for first := 0; first < blocks && err == nil; first += blocksAtOnce {
			err = r.readBlocks(twin, x, tables[i], first)
		}
	}
	return x, err
}

func (r *Rules) readBlocks(twin Twin, x *Index, table *twinv1.Table, first int) error {
	columns := textColumns(table)
	lists := make([]string, len(columns))
	for i, column := range columns {
		lists[i] = "pg_catalog.json_agg(" + selectTexts("t", column) + ")"
	}
	results, err := ask(twin, &twinv1.Inspect{Queries: []*twinv1.Statement{{
		Sql:  fmt.Sprintf("select %s from only %s t where ctid >= $1 and ctid < $2", strings.Join(lists, ", "), table.GetSqlName()),
		Args: []*twinv1.Cell{{Text: new(fmt.Sprintf("(%d,0)", first))}, {Text: new(fmt.Sprintf("(%d,0)", first+blocksAtOnce))}},
	}}})
	if err != nil {
		return err
	}
	for i, cell := range results[0].GetRows()[0].GetCells() {
		visit := func(value string) {
			k, _, _ := keyOf(value)
			delete(x.places, k)
		}
		if name := r.wholeOf(table); r.Covers(name) {
			visit = r.adder(x, Column{name, columns[i].GetName()})
		}
		eachText(gjson.Parse(cell.GetText()), visit)
	}
	return nil
}

// IndexChanges indexes the new values that a setup or a play has left in owned rows.
func (r *Rules) IndexChanges(diff *twinv1.Diff) *Index {
	x := &Index{places: map[key]place{}}
	for _, change := range diff.GetChanges() {
		if !r.Covers(change.GetTable()) || change.GetAfter() == nil {
			continue
		}
		for _, column := range textColumns(r.tables[change.GetTable()]) {
			i := slices.Index(change.GetColumns(), column.GetName())
			if before := change.GetBefore().GetCells(); i < 0 ||
				before != nil && before[i].GetText() == change.GetAfter().GetCells()[i].GetText() {
				continue
			}
			add := r.adder(x, Column{change.GetTable(), column.GetName()})
			for _, text := range textsOfCell(column, change.GetAfter().GetCells()[i].GetText()) {
				add(text)
				x.texts = append(x.texts, text)
			}
		}
	}
	return x
}

func textsOfCell(column *twinv1.Column, text string) []string {
	if column.GetHasParts() {
		return betweenParts().Split(text, -1)
	}
	switch column.GetKind() {
	case twinv1.ColumnKind_COLUMN_KIND_JSON:
		return textsIn(text)
	case twinv1.ColumnKind_COLUMN_KIND_ARRAY:
		return pgtext.ParseArray(text)
	}
	var texts []string
	eachText(gjson.Result{Type: gjson.String, Str: text}, func(text string) { texts = append(texts, text) })
	return texts
}

// A hit is a part of a result that some owned row holds.
type hit struct {
	column Column
	// text is as the result spells it.
	text, folded string
}

// has reports whether a text is itself one of the values.
func (x *Index) has(text string) bool {
	return slices.ContainsFunc(x.find(text), func(h hit) bool { return h.text == text })
}

// find lists the indexed values that a text holds, as whole words.
func (x *Index) find(text string) (hits []hit) {
	if x == nil || len(x.places) == 0 {
		return nil
	}
	words := wordsOf(text)
	for i, first := range words {
		k := noWords
		for j := i; j < min(len(words), i+mostWords); j++ {
			k = k.then(text[words[j].start:words[j].end])
			at, ok := x.places[k]
			if !ok {
				continue
			}
			part, whole := text[first.start:words[j].end], i == 0 && j == len(words)-1
			plainWord := i == j && !isCapitalised(part) && !strings.ContainsAny(part, "0123456789")
			if whole || at.login || !at.alone && !plainWord {
				hits = append(hits, hit{x.columns[at.column], part, folded(part)})
			}
		}
	}
	return hits
}
