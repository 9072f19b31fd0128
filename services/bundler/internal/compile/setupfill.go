package compile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// A filler gives one setup's rows the values and parents that they need and do not name.
type filler struct {
	*compiler
	rows []*setupRow
	// numbers has the last number that each unique column was given.
	numbers map[*twinv1.Column]int
}

func (r *setupRow) fill(name, value string) {
	r.values[name], r.filled[name] = &yamldoc.Node{Pos: r.Pos, Kind: yamldoc.Scalar, Text: value, Quoted: true}, true
}

// complete takes the rows that wait for this one, since a chain of required parents may come back to it.
func (f *filler) complete(row *setupRow, waiting ...*setupRow) {
	rules := f.schema.rulesOf(row.table)
	if row.complete || !f.schema.loaded() {
		return
	}
	row.complete = true
	missing := slices.DeleteFunc(slices.Clone(row.table.GetColumns()), func(column *twinv1.Column) bool {
		return !rules.Columns[column.GetName()].Required || row.values[column.GetName()] != nil
	})
	if key := row.table.GetPrimaryKey(); len(missing) > 0 && row.key(key) != "" && f.inSeed(row.table, key, row, key) {
		missing = nil // It only updates that row.
	}
	var problems []string
	for _, column := range missing {
		if values := f.values(row, column, ""); len(values) > 0 {
			row.fill(column.GetName(), values[0])
		} else {
			problems = append(problems, fmt.Sprintf("%s, of type %s", column.GetName(), rules.Columns[column.GetName()].Type))
		}
	}
	if len(problems) == 0 && (len(missing) > 0 || row.made) {
		problems = f.meetChecks(row, rules)
	}
	if len(problems) > 0 {
		f.Add(row.Pos, "a row of %s needs values that cannot be made up; give %s", row.table.GetName(), strings.Join(problems, "; "))
		return
	}
	for _, key := range row.table.GetForeignKeys() {
		if parents := f.schema.tables[key.GetTable()]; parents != nil && row.key(key.GetColumns()) != "" {
			f.findParent(row, key, parents, append(waiting, row))
		}
	}
}

var randomUUID = lazy.Regexp(`^(\w+\.)?(gen_random_uuid|uuid_generate_v4|uuidv4)\(\)$`)

// fixRandomKeys makes a row's key the same on every twin, so that a search and its drafts can name the row.
func (f *filler) fixRandomKeys() {
	if !f.schema.loaded() {
		return
	}
	for i, row := range f.rows {
		for _, name := range row.table.GetPrimaryKey() {
			rules := f.schema.rulesOf(row.table).Columns[name]
			if row.values[name] == nil && rules != nil && randomUUID().MatchString(rules.Default) {
				sum := sha256.Sum256(fmt.Append(nil, row.table.GetName(), name, i))
				row.fill(name, fmt.Sprintf("%x-%x-4000-8000-%x", sum[:4], sum[4:6], sum[6:12]))
			}
		}
	}
}

// values lists those that the column's type takes.
func (f *filler) values(row *setupRow, column *twinv1.Column, checks string) (values []string) {
	rules, number := f.schema.rulesOf(row.table).Columns[column.GetName()], 1
	if rules.Unique {
		number = f.nextNumber(row.table, column)
	}
	for _, value := range rules.candidates(column, number, checks) {
		sql := &sqlBuilder{compiler: f.compiler}
		if f.schema.ask(sql.statement("select "+sql.arg(value, rules.Type)+" is null")) == nil {
			continue
		}
		if values = append(values, value); checks == "" {
			break
		}
	}
	return values
}

// nextNumber is above every whole number that the column has, in the seed or the setup.
func (f *filler) nextNumber(table *twinv1.Table, column *twinv1.Column) int {
	if _, begun := f.numbers[column]; !begun {
		count := "count(*)"
		if column.GetKind() == twinv1.ColumnKind_COLUMN_KIND_NUMBER {
			count = "coalesce(ceil(max(" + pgtext.Ident(column.GetName()) + ")), 0)::bigint"
		}
		row := append(f.schema.ask(&twinv1.Statement{Sql: "select " + count + " from " + table.GetSqlName()}), "0")
		f.numbers[column], _ = strconv.Atoi(row[0])
	}
	for _, row := range f.rows {
		if value := row.values[column.GetName()]; row.table == table && value != nil {
			given, _ := strconv.Atoi(value.Text)
			f.numbers[column] = max(f.numbers[column], given)
		}
	}
	f.numbers[column]++
	return f.numbers[column]
}

// meetChecks changes columns that the row does not name, for as long as that mends a check. It lists those left.
func (f *filler) meetChecks(row *setupRow, rules *tableRules) (problems []string) {
	free := func(check checkRule) []string {
		return slices.DeleteFunc(slices.Clone(check.Columns), func(name string) bool {
			return row.values[name] != nil && !row.filled[name] || findColumn(row.table, name).GetGenerated()
		})
	}
	failing := func() []checkRule {
		return slices.DeleteFunc(slices.Clone(rules.Checks), func(c checkRule) bool { return len(free(c)) == 0 || f.holds(row, c) })
	}
	mends := func(check checkRule, before int) bool {
		for _, change := range f.changes(row, free(check), check.SQL) {
			values, filled := maps.Clone(row.values), maps.Clone(row.filled)
			for name, value := range change {
				row.fill(name, value)
			}
			if len(failing()) < before {
				return true
			}
			row.values, row.filled = values, filled
		}
		return false
	}
	left := failing()
	for slices.ContainsFunc(left, func(check checkRule) bool { return mends(check, len(left)) }) {
		left = failing()
	}
	for _, check := range left {
		problems = append(problems, fmt.Sprintf("%s, for the check %s", strings.Join(free(check), " or "), check.Name))
	}
	return problems
}

// changes lists the values to try: for each column alone, and then for all at once.
func (f *filler) changes(row *setupRow, names []string, check string) []map[string]string {
	var alone, together []map[string]string
	for _, name := range names {
		for i, value := range f.values(row, findColumn(row.table, name), check) {
			if alone = append(alone, map[string]string{name: value}); i == len(together) {
				together = append(together, map[string]string{})
			}
			together[i][name] = value
		}
	}
	return append(alone, together...)
}

func (f *filler) holds(row *setupRow, check checkRule) bool {
	sql, columns := &sqlBuilder{compiler: f.compiler}, []string{}
	for _, name := range check.Columns {
		rules, column := f.schema.rulesOf(row.table).Columns[name], findColumn(row.table, name)
		if rules == nil {
			return true // It is of a system column, or of the whole row.
		}
		value := cmp.Or(rules.Default, "null")
		if given := row.values[name]; given != nil {
			value = sql.value(column, given)
		} else if column.GetSequence() != "" {
			value = "1"
		}
		columns = append(columns, fmt.Sprintf("(%s)::%s as %s", value, rules.Type, pgtext.Ident(name)))
	}
	query := fmt.Sprintf("select (%s) is false from (select %s) new", check.SQL, strings.Join(columns, ", "))
	return !slices.Contains(f.schema.ask(sql.statement(query)), "t")
}
