package compile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgjson"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

func (c *compiler) steps(t *tool, owner node, sources []project.Step) []bundle.Step {
	var steps []bundle.Step
	for _, source := range sources {
		statements := sqltext.Split(source.SQL.Value)
		for _, statement := range statements {
			if len(steps) > 0 {
				c.rehearse(steps[len(steps)-1].Query)
			}
			if refusal := toolcall.RefuseStatement(statement.SQL); refusal != nil {
				c.Add(source.SQL.Pos, "%v", refusal)
			}
			query, _ := c.bindQuery(source.SQL.Pos, statement.SQL, t.properties())
			steps = append(steps, bundle.Step{Query: query})
		}
		if source.Error.Given() && source.ExpectRows == nil {
			c.Add(source.Error.Pos, "error goes with expect_rows")
		}
		if len(statements) > 0 {
			steps[len(steps)-1].ExpectRows, steps[len(steps)-1].Error = source.ExpectRows, source.Error.Value
		}
	}
	if c.schema.loaded() {
		c.schema.err = c.schema.conn.Rollback(c.schema.ctx)
	}
	if sql := owner.Get("sql"); sql != nil && len(steps) == 0 {
		c.Add(sql.Pos, "sql has no statement")
	}
	return steps
}

// rehearse runs a step that later ones may depend on, in a transaction that steps rolls back.
func (c *compiler) rehearse(query bundle.Query) {
	s := c.schema
	if !s.loaded() || !sqltext.PreparesGround(query.SQL) {
		return
	}
	if !s.conn.InTransaction() {
		s.script("begin")
	}
	s.script("savepoint rehearsing")
	if _, err := s.conn.Run(s.ctx, pgtext.Statement{SQL: query.SQL, Args: make([][]byte, len(query.Params))}); err != nil {
		s.script("rollback to rehearsing")
	}
}

// An argument is first given the SQL type of its schema, as a literal of it would have: left to
// guess, Postgres would take @amount in "@amount > 25" for an integer. If that does not fit, the
// next typing is tried, and last of all Postgres guesses.
var typings = []map[string]string{
	{"integer": "bigint", "number": "numeric", "boolean": "boolean", "object": "jsonb"},
	{
		"integer": "integer", "number": "numeric", "boolean": "boolean",
		"string[]": "text[]", "integer[]": "bigint[]", "number[]": "numeric[]", "object[]": "jsonb",
	},
	{"integer": "integer", "boolean": "boolean"},
	{},
}

var undeterminedParam = lazy.Regexp(`\$(\d+)`)

// bindQuery turns each @name into a parameter of its own. The description may be nil.
func (c *compiler) bindQuery(
	at yamldoc.Pos,
	sql string,
	properties map[string]any,
) (bundle.Query, *pgconn.StatementDescription) {
	var query bundle.Query
	var kinds []string
	sqltext.ReplaceParams(sql, func(name string) string {
		var schema map[string]any
		if !strings.HasPrefix(name, toolcall.CallerPrefix) {
			property, _ := lookup(c, "argument", text{Pos: at, Value: name}, properties)
			schema, _ = property.(map[string]any)
		}
		kind := toolcall.TypeOf(schema)
		if items, _ := schema["items"].(map[string]any); kind == "array" {
			kind = toolcall.TypeOf(items) + "[]"
		}
		query.Params, kinds = append(query.Params, bundle.Param{Name: name}), append(kinds, kind)
		return ""
	})
	var description *pgconn.StatementDescription
	var fault *pgconn.PgError
	casts := make([]string, len(kinds))
	for _, typing := range typings {
		for i, kind := range kinds {
			casts[i] = typing[kind]
		}
		if query.SQL, description, fault = c.describeWith(sql, casts, kinds); fault == nil {
			break
		}
	}
	// A number that had to go untyped in one place, as beside a money column, is still one elsewhere.
	for i, kind := range kinds {
		if fault == nil && kind == "number" && casts[i] != "numeric" {
			tried := slices.Clone(casts)
			tried[i] = "numeric"
			if bound, fitted, unfit := c.describeWith(sql, tried, kinds); unfit == nil {
				casts, query.SQL, description = tried, bound, fitted
			}
		}
	}
	switch {
	case fault != nil:
		c.schema.reportSQL(at, fault)
	case description == nil:
	case len(description.ParamOIDs) != len(kinds) || hasOwnParams(c, sql):
		c.Add(at, "arguments are written @name, not $1, and only a query or a write can take them")
	default:
		for i, oid := range description.ParamOIDs {
			query.Params[i].JSON = pgjson.IsJSON(oid) && kinds[i] != "string" && kinds[i] != ""
		}
	}
	return query, description
}

// hasOwnParams finds a $1 in the user's SQL, which would silently take the first @name's value.
func hasOwnParams(c *compiler, sql string) bool {
	if !undeterminedParam().MatchString(sql) {
		return false
	}
	description, fault := c.schema.describe(sqltext.ReplaceParams(sql, func(string) string { return "null" }))
	return description != nil && len(description.ParamOIDs) > 0 || fault != nil && fault.Code == "42P18"
}

// describeWith prepares the SQL with the casts, and adds one wherever Postgres cannot guess a type.
func (c *compiler) describeWith(sql string, casts, kinds []string) (string, *pgconn.StatementDescription, *pgconn.PgError) {
	for {
		n := 0
		bound := sqltext.ReplaceParams(sql, func(string) string {
			if n++; casts[n-1] != "" {
				return "$" + strconv.Itoa(n) + "::" + casts[n-1]
			}
			return "$" + strconv.Itoa(n)
		})
		description, fault := c.schema.describe(bound)
		if fault == nil || fault.Code != "42P18" {
			return bound, description, fault
		}
		n = 0
		if match := undeterminedParam().FindStringSubmatch(fault.Message); match != nil {
			n, _ = strconv.Atoi(match[1])
		}
		if n < 1 || n > len(casts) || casts[n-1] != "" {
			return bound, nil, fault
		}
		if casts[n-1] = "text"; kinds[n-1] == "object" || strings.HasSuffix(kinds[n-1], "[]") {
			casts[n-1] = "jsonb"
		}
	}
}
