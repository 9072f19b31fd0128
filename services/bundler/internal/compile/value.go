package compile

import (
	"fmt"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgjson"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// An sqlBuilder gathers the arguments of one statement. No value is ever put into its SQL.
type sqlBuilder struct {
	*compiler
	args []*twinv1.Cell
}

func (s *sqlBuilder) arg(value, sqlType string) string {
	s.args = append(s.args, &twinv1.Cell{Text: &value})
	return fmt.Sprintf("$%d::%s", len(s.args), sqlType)
}

func (s *sqlBuilder) statement(sql string) *twinv1.Statement {
	return &twinv1.Statement{Sql: sql, Args: s.args}
}

var timeSigns = map[string]string{"days_ago": "-", "days_ahead": "+"}

// relativeTime returns the sign of {days_ago: N} or {days_ahead: N}, and "" for anything else.
func relativeTime(n node) string {
	if len(n.Keys) != 1 {
		return ""
	}
	return timeSigns[n.Keys[0].Value]
}

func isTime(column *twinv1.Column) bool {
	return column.GetKind() == twinv1.ColumnKind_COLUMN_KIND_DATE ||
		column.GetKind() == twinv1.ColumnKind_COLUMN_KIND_TIMESTAMP
}

var (
	dayOrMonthFirst = lazy.Regexp(`^\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}\b`)
	smallInteger    = lazy.Regexp(`^-?\d{1,4}$`)
)

// value returns an expression of the column's type, from the text as it was typed.
func (s *sqlBuilder) value(column *twinv1.Column, n node) string {
	sqlType, kind, value := column.GetSqlType(), column.GetKind(), n.Text
	switch {
	case n.Kind == yamldoc.Null:
		return "null::" + sqlType
	case isTime(column) && relativeTime(n) != "":
		days, ok := n.Items[0].Number()
		if !ok {
			s.Add(n.Items[0].Pos, "%s must be a number, not %s", n.Keys[0].Value, n.Items[0].Flow())
		}
		return fmt.Sprintf("(now() %s %s * interval '1 day')::%s", relativeTime(n), s.arg(string(days), "float8"), sqlType)
	case kind == twinv1.ColumnKind_COLUMN_KIND_JSON:
		// Text that is a JSON object or list is taken as one.
		if _, err := exact.Parse(value); err != nil || !strings.ContainsAny(strings.TrimSpace(value)[:1], "{[") {
			value = exact.String(n.JSON(nil))
		}
		return s.arg(value, sqlType)
	case kind == twinv1.ColumnKind_COLUMN_KIND_ARRAY && n.Kind == yamldoc.List:
		value = string(pgjson.Argument(typedText(n), false))
	case n.Kind != yamldoc.Scalar:
		if len(n.Keys) == 1 && isTime(column) {
			s.unknown("kind of time", n.Keys[0], []string{"days_ago", "days_ahead"})
		} else {
			s.Add(n.Pos, "column %q is %s, and cannot hold %v", column.GetName(), sqlType, n.Kind)
		}
		return "null"
	case isTime(column) && dayOrMonthFirst().MatchString(value):
		s.Add(n.Pos, "in %q the day and the month could be either way round; write the year first, as in 2026-03-31", value)
		return "null"
	case kind == twinv1.ColumnKind_COLUMN_KIND_TEXT ||
		kind == twinv1.ColumnKind_COLUMN_KIND_NUMBER && smallInteger().MatchString(value):
		return s.arg(value, sqlType)
	}
	s.schema.probe("select $1::"+sqlType+" is null", value, n.Pos, column)
	return s.arg(value, sqlType)
}

// typedText keeps the scalars of a list as they were typed.
func typedText(n node) any {
	switch n.Kind {
	case yamldoc.Scalar:
		return n.Text
	case yamldoc.List:
		list := make([]any, len(n.Items))
		for i, item := range n.Items {
			list[i] = typedText(item)
		}
		return list
	}
	return n.JSON(nil)
}
