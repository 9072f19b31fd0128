package compile

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

//go:embed tablerules.sql
var tableRulesSQL string

// tableRules are what a new row of a table must satisfy.
type tableRules struct {
	Columns  map[string]*columnRules
	Checks   []checkRule
	Triggers string
}

type columnRules struct {
	Type, Default, Domain string
	// Unique means that it is a part of some unique key.
	Unique            bool
	NotNull, Required bool
	// Size is the type's modifier, or -1.
	Size   int
	Labels []string
}

type checkRule struct {
	Name, SQL string
	Columns   []string
}

var triggerAssigns = lazy.Regexp(
	`(?i)(?:\b(?:begin|then|else|loop)|;|\n)\s*new\."?(\w+)"?\s*:?=|\binto\s+(?:strict\s+)?((?:[\w."]+\s*,\s*)*[\w."]+)`)

var triggerReturns = lazy.Regexp(`(?i)(?:\b(?:begin|then|else|loop)|;|\n)\s*(?:return\s+\(?(\w+)|new\s*:?=)`)

// assigned lists the columns that a trigger may set. That is all of them, if it makes the whole row anew.
func (r *tableRules) assigned() (names []string) {
	whole := false
	for _, match := range triggerReturns().FindAllStringSubmatch(r.Triggers, -1) {
		whole = whole || !slices.Contains([]string{"new", "old", "null"}, strings.ToLower(match[1]))
	}
	for _, match := range triggerAssigns().FindAllStringSubmatch(r.Triggers, -1) {
		names = append(names, match[1])
		for target := range strings.SplitSeq(match[2], ",") {
			if row, name, _ := strings.Cut(strings.TrimSpace(target), "."); strings.EqualFold(row, "new") {
				names, whole = append(names, strings.Trim(name, `"`)), whole || name == ""
			}
		}
	}
	if whole {
		return slices.Collect(maps.Keys(r.Columns))
	}
	return names
}

// ask returns a query's first row, as the seed has it whatever the row-level security. A faulty query has none.
func (s *schema) ask(query *twinv1.Statement) (row []string) {
	key := query.GetSql()
	for _, arg := range query.GetArgs() {
		key += "\x00" + arg.GetText()
	}
	if row, known := s.answers[key]; known || !s.loaded() {
		return row
	}
	response, err := s.twin.Inspect(&twinv1.Inspect{Queries: []*twinv1.Statement{query}})
	if s.err = err; err == nil && len(response.GetResults()[0].GetRows()) > 0 {
		for _, cell := range response.GetResults()[0].GetRows()[0].GetCells() {
			row = append(row, cell.GetText())
		}
	}
	s.answers[key] = row
	return row
}

func (s *schema) rulesOf(table *twinv1.Table) *tableRules {
	if rules := s.rules[table]; rules != nil {
		return rules
	}
	rules := &tableRules{}
	row := s.ask(&twinv1.Statement{Sql: tableRulesSQL, Args: []*twinv1.Cell{{Text: new(table.GetSqlName())}}})
	if s.loaded() && (len(row) == 0 || json.Unmarshal([]byte(row[0]), rules) != nil) {
		s.err = errors.New("the rules of table " + table.GetName() + " could not be read")
	}
	for _, column := range rules.Columns {
		// A default such as auth.uid() is NULL in a setup, which has no caller.
		if column.NotNull && strings.Contains(column.Default, "(") && !strings.HasPrefix(column.Default, "nextval(") {
			column.Required = slices.Contains(s.ask(&twinv1.Statement{Sql: "select (" + column.Default + ") is null"}), "t")
		}
	}
	for _, name := range rules.assigned() {
		if column := cmp.Or(rules.Columns[name], rules.Columns[strings.ToLower(name)]); column != nil {
			column.Required = false
		}
	}
	s.rules[table] = rules
	return rules
}

// literalsIn lists the texts in a check, and its numbers with their neighbours.
func literalsIn(sql string) (texts []string, numbers []int) {
	for token := range sqltext.Tokens(sql) {
		if token.Kind == sqltext.String {
			texts = append(texts, token.Value())
		}
	}
	for _, digits := range wholeNumber().FindAllString(sql, -1) {
		if number, err := strconv.Atoi(digits); err == nil {
			numbers = append(numbers, number, number+1, number-1)
		}
	}
	return texts, numbers
}

var wholeNumber = lazy.Regexp(`-?\d+`)

// candidates lists values that may suit a column, the plainest first. Each number gives other values.
func (r *columnRules) candidates(column *twinv1.Column, number int, checks string) []string {
	texts, numbers := literalsIn(checks + r.Domain)
	var values []string
	switch kind := column.GetKind(); {
	case len(r.Labels) > 0:
		return slices.Concat(r.Labels[(number-1)%len(r.Labels):], r.Labels)
	case column.GetSqlType() == "uuid":
		return []string{fmt.Sprintf("00000000-0000-4000-8000-%012d", number)}
	case kind == twinv1.ColumnKind_COLUMN_KIND_BOOLEAN:
		return []string{"false", "true"}
	case kind == twinv1.ColumnKind_COLUMN_KIND_NUMBER:
		if values = []string{"0", "1"}; r.Unique {
			values = []string{strconv.Itoa(number)}
		}
		for _, n := range numbers {
			values = append(values, strconv.Itoa(n+number-1))
		}
	case isTime(column):
		for _, year := range []int{2020, 2021, 2019} {
			values = append(values, time.Date(year, time.January, number, 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
		}
	case kind == twinv1.ColumnKind_COLUMN_KIND_TEXT || column.GetSqlType() == "bytea":
		values = r.texts(column.GetName(), number, numbers)
	case kind == twinv1.ColumnKind_COLUMN_KIND_JSON:
		values = []string{"{}", "[]"}
	case kind == twinv1.ColumnKind_COLUMN_KIND_ARRAY:
		values = []string{"{}", "{1}"}
	default:
		n, ones := strconv.Itoa(number), strings.Repeat(",1", min(max(r.Size-1, 0), 16000))
		values = []string{n, "0:0:" + n, "192.0.2." + n, "POINT(0 " + n + ")", "(0," + n + ")", "[" + n + ones + "]", "empty", ""}
	}
	return append(values, texts...)
}

// texts are cut from the left to fit, which keeps their number.
func (r *columnRules) texts(name string, number int, lengths []int) []string {
	const longest, sizeHeader = 200, 4
	n := ""
	if r.Unique {
		n = strconv.Itoa(number)
	}
	email, plain := "user"+n+"@example.com", strings.ToLower(strings.ReplaceAll(name, "_", ""))+n
	values := []string{plain, email, "https://example.com/" + n, strings.ToUpper(plain), "1" + n, "+1555010" + n}
	if strings.Contains(strings.ToLower(name), "email") {
		values[0], values[1] = email, plain
	}
	for _, length := range append(lengths, r.Size-sizeHeader) {
		if length > len(n) && length <= longest {
			letters := strings.Repeat("a", length-len(n)) + n
			values = append(values, letters, strings.ToUpper(letters))
		}
	}
	for i, value := range values {
		if runes := []rune(value); r.Size > sizeHeader && len(runes) > r.Size-sizeHeader {
			values[i] = string(runes[len(runes)-(r.Size-sizeHeader):])
		}
	}
	return values
}
