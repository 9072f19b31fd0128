package loader

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

// Clock says how the loaded rows depend on when they were loaded.
type Clock struct {
	// ReadsDate means that they hold until Midnight, and ReadsTime that they age from the start.
	ReadsDate, ReadsTime bool
	// Stamps names the columns that a default filled from the clock. It is empty if the files make any other use
	// of the clock or of those columns.
	Stamps []string
	// Began and Ready are when the load began and when its template could be used.
	Began, Ready, Midnight time.Time
}

// What a text may use, besides the names of the project's own functions and views.
const (
	theDate = "the date"
	theTime = "the time"
	// aRelativeValue is one such as 'today'.
	aRelativeValue = "a relative value"
)

var (
	clockWords = map[string]string{
		"current_date": theDate, "current_timestamp": theTime, "current_time": theTime, "localtimestamp": theTime,
		"localtime": theTime,
	}
	clockFunctions = map[string]string{
		"age": theDate, "now": theTime, "clock_timestamp": theTime, "statement_timestamp": theTime,
		"transaction_timestamp": theTime,
		"timeofday":             theTime,
	}
	// relativeValue matches all of a value that Postgres reads from the clock if it is a date, a time, or an array or range of them.
	relativeValue = lazy.Regexp(`(?i)^[^a-z]*((now|today|tomorrow|yesterday)([^a-z]|[ap]m|utc|z|allballs|infinity)*)+$`)
)

func relative(value string) string {
	switch {
	case len(value) > 200 || !strings.ContainsAny(value, "wWyY") || !relativeValue().MatchString(value):
		return ""
	case strings.Contains(strings.ToLower(value), "now"):
		return theTime
	}
	return theDate
}

func noteValue(value string, into map[string]bool) {
	if reads := relative(value); reads != "" {
		into[reads], into[aRelativeValue] = true, true
	}
}

// A clockWatch finds out whether a load reads the clock. It follows names from what has run to the
// functions and views behind them, so defining a default or a trigger that nothing uses does not count.
type clockWatch struct {
	Clock
	used map[string]bool
	// defined has what each function and view uses.
	defined map[string]map[string]bool
	// cell is the part of a COPY value that the last Write ended in.
	cell []byte
}

func watchClock(ctx context.Context, conn *pgx.Conn) (*clockWatch, error) {
	w := &clockWatch{used: map[string]bool{}, defined: map[string]map[string]bool{}}
	return w, conn.QueryRow(ctx, "select pg_catalog.now()").Scan(&w.Began)
}

// collect adds what sql uses. Code also stands in the strings of a body.
func collect(sql string, body bool, into map[string]bool) {
	var previous sqltext.Token
	mention := false
	for t := range sqltext.Tokens(sql) {
		// CREATE TRIGGER and GRANT name a function, but do not call it.
		mention = previous.Is("function") || previous.Is("procedure") || previous.Is("trigger") ||
			mention && (t.Is(".") || previous.Is("."))
		switch {
		case mention:
		case t.Kind == sqltext.String:
			noteValue(t.Value(), into)
			if body && !t.Unclosed {
				collect(t.Value(), true, into)
			}
		case t.Kind == sqltext.Word || t.Kind == sqltext.QuotedName:
			into[t.Value()], into[clockWords[t.Value()]] = true, true
		case t.Is("("):
			into[clockFunctions[previous.Value()]] = true
		}
		previous = t
	}
}

// ran notes a write that has changed rows.
func (w *clockWatch) ran(sql string) { collect(sql, false, w.used) }

// statement notes any other statement.
func (w *clockWatch) statement(s *statement) {
	kind := s.skip(s.skip(s.skip(1, "or replace"), "temp", "temporary", "unlogged"), "recursive")
	switch name := s.past(kind, "function", "procedure", "view", "rule", "policy"); {
	case s.starts("create") && name >= 0:
		if s.at(kind).Is("rule") { // It runs where its table is named.
			name = s.after(name, "to")
		}
		for s.at(name + 1).Is(".") {
			name += 2
		}
		if w.defined[s.at(name).Value()] == nil {
			w.defined[s.at(name).Value()] = map[string]bool{}
		}
		collect(s.sql, true, w.defined[s.at(name).Value()])
	case s.starts("do"):
		collect(s.sql, true, w.used)
	case s.starts("select", "with", "merge", "call", "prepare", "execute", "copy", "("),
		s.starts("create") && s.past(kind, "table", "materialized view") >= 0 && s.find(0, "as") >= 0,
		s.starts("alter table") && s.find(0, "type") >= 0 && s.find(0, "using") >= 0:
		w.ran(s.sql)
	}
}

// Write looks for relative dates in the rows of a COPY.
func (w *clockWatch) Write(data []byte) (int, error) {
	start := 0
	for i, c := range data {
		if !endsCell[c] {
			continue
		}
		cell := data[start:i]
		if len(w.cell) > 0 {
			cell, w.cell = slices.Concat(w.cell, cell), nil
		}
		if start = i + 1; mayBeRelative(cell) {
			noteValue(string(cell), w.used)
		}
	}
	if len(w.cell) <= longestRelative {
		w.cell = append(w.cell, data[start:min(len(data), start+longestRelative+1)]...)
	}
	return len(data), nil
}

const longestRelative = 60

var endsCell = [256]bool{'\t': true, '\n': true, ',': true, ';': true, '|': true}

// mayBeRelative spares nearly every cell the regular expression.
func mayBeRelative(cell []byte) bool {
	if len(cell) > longestRelative {
		return false
	}
	for i, c := range cell {
		if c |= 0x20; c >= 'a' && c <= 'z' {
			return i+3 <= len(cell) && slices.ContainsFunc([]string{"now", "tod", "tom", "yes"}, func(start string) bool {
				return bytes.EqualFold(cell[i:i+3], []byte(start))
			})
		}
	}
	return false
}

// reaches reports whether anything in uses leads to the target.
func (w *clockWatch) reaches(uses map[string]bool, target string, seen map[string]bool) bool {
	for name := range uses {
		if name == target {
			return true
		}
		if w.defined[name] != nil && !seen[name] {
			if seen[name] = true; w.reaches(w.defined[name], target, seen) {
				return true
			}
		}
	}
	return false
}

func (w *clockWatch) reads(uses map[string]bool) (date, time bool) {
	return w.reaches(uses, theDate, map[string]bool{}), w.reaches(uses, theTime, map[string]bool{})
}

// conclude adds the triggers that fired and the defaults that filled rows, and sets the Clock.
func (w *clockWatch) conclude(ctx context.Context, owner *pgx.Conn) error {
	if _, err := owner.Exec(ctx, "select pg_catalog.pg_stat_force_next_flush()"); err != nil {
		return err
	}
	var called []string
	var hasRows bool
	err := owner.QueryRow(ctx, `select array(select funcname::text from pg_catalog.pg_stat_user_functions),
		pg_catalog.date_trunc('day', $1::timestamptz) + interval '1 day',
		exists (select from pg_shipyard_load.user_relations where relkind in ('r', 'm') and pg_catalog.pg_relation_size(oid) > 0)`,
		w.Began).Scan(&called, &w.Midnight, &hasRows)
	if err != nil || !hasRows {
		return err
	}
	for _, name := range called {
		w.used[name] = true
	}
	w.ReadsDate, w.ReadsTime = w.reads(w.used)
	direct := w.ReadsDate || w.ReadsTime
	stamps, err := w.noteDefaults(ctx, owner)
	if err != nil || direct || len(stamps) == 0 {
		return err
	}
	var checks string
	if err := owner.QueryRow(ctx, checksAndGenerated).Scan(&checks); err != nil {
		return err
	}
	collect(checks, false, w.used)
	for _, uses := range append(slices.Collect(maps.Values(w.defined)), w.used) {
		if uses[theDate] || uses[theTime] || slices.ContainsFunc(stamps, func(column string) bool { return uses[column] }) {
			return nil
		}
	}
	slices.Sort(stamps)
	w.Stamps = slices.Compact(stamps)
	return nil
}

const checksAndGenerated = `select concat(
  (select string_agg(pg_get_constraintdef(oid), ' ') from pg_constraint where contype = 'c' and connamespace in (select oid from pg_shipyard_load.user_schemas)),
  (select string_agg(' ' || pg_get_expr(adbin, adrelid), '') from pg_attrdef join pg_attribute on attrelid = adrelid and attnum = adnum where attgenerated <> ''))`

// defaults lists those of the tables that have rows.
const defaults = `
select r.name::text, attname::text, format_type(atttypid, atttypmod), expression,
  coalesce(nullif(t.typbasetype, 0), t.oid) in ('date'::regtype, 'timestamp'::regtype, 'timestamptz'::regtype)
from pg_shipyard_load.user_relations r
join pg_attribute on attrelid = r.oid and attnum > 0 and not attisdropped and attgenerated = ''
join pg_type t on t.oid = atttypid
left join pg_attrdef on adrelid = attrelid and adnum = attnum,
coalesce(pg_get_expr(adbin, adrelid), t.typdefault) expression
where r.relkind = 'r' and expression is not null and pg_relation_size(r.oid) > 0`

// noteDefaults counts a default as used if a row holds a value that it could have given during the load. So a
// dump, whose rows bring their own times, stays cached. It returns the columns of those defaults.
func (w *clockWatch) noteDefaults(ctx context.Context, owner *pgx.Conn) (stamps []string, err error) {
	type columnDefault struct {
		Table, Column, Type, Expression string
		IsTime                          bool
	}
	found, _ := owner.Query(ctx, defaults)
	columns, err := pgx.CollectRows(found, pgx.RowToStructByPos[columnDefault])
	if err != nil {
		return nil, err
	}
	for _, c := range columns {
		uses := map[string]bool{}
		collect(c.Expression, false, uses)
		date, time := w.reads(uses)
		if !date && !time {
			continue
		}
		condition := pgtext.Ident(c.Column) + " is not null"
		if c.IsTime {
			condition = fmt.Sprintf(
				"%s between ((%s)::%s - (now() - $1::timestamptz) - interval '1 second')::%[3]s and (%[2]s)::%[3]s",
				pgtext.Ident(c.Column),
				c.Expression,
				c.Type,
			)
		}
		filled := true // If the default cannot be evaluated here, it may have been used.
		err := owner.QueryRow(ctx, "select exists (select from only "+c.Table+" where "+condition+" and $1::timestamptz is not null)", w.Began).
			Scan(&filled)
		if err != nil && pgtext.QueryFault(err) == nil {
			return nil, err
		}
		if filled {
			w.ReadsDate, w.ReadsTime, stamps = true, w.ReadsTime || time && c.Type != "date", append(stamps, c.Column)
		}
	}
	return stamps, nil
}
