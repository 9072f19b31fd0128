package toolcall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgjson"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/pkg/tool/script"
)

// maxScriptRows is the most that one query may give a script, in bytes.
const maxScriptRows = 8 << 20

// scripts is shared by every Toolbox, so that children stay warm from one bundle to the next.
var scripts script.Pool

// Close ends the processes that run scripts, and waits for them.
func Close() { scripts.Close() }

// CheckScript returns a *script.Fault for a syntax error.
func CheckScript(ctx context.Context, source string) error { return scripts.Check(ctx, source) }

// A scriptCall serves one run of a script.
type scriptCall struct {
	*call
	hosts []string
	// failure is the SQL error that has aborted the transaction. Catching it does not undo that.
	failure *script.Thrown
	// unused holds the answers of a test that no request has taken yet.
	unused []*gatev1.FetchAnswer
}

func (c *call) executeScript(ctx context.Context, body bundle.Body) (string, error) {
	scope, variables := c.scope(), map[string]any{}
	for name, text := range c.tool.Variables {
		var err error
		if variables[name], err = scope.Expand(text); err != nil {
			return "", err
		}
	}
	caller := c.Caller
	if caller == nil {
		caller = map[string]any{}
	}
	s := &scriptCall{call: c, hosts: body.AllowHosts, unused: c.answers().GetAnswers()}
	run := script.Call{Source: body.Script, Query: s.serveQuery, Globals: exact.String(map[string]any{
		"args": c.args, "caller": caller, "variables": variables, "call": map[string]any{"id": scope.CallID},
	})}
	run.ClockOffset, _ = c.clockOffset()
	if len(s.hosts) > 0 {
		run.Fetch = s.serveFetch
	}
	result, err := scripts.Run(ctx, run)
	if err == nil && s.failure != nil {
		err = s.failure
	}
	if err == nil && len(s.unused) > 0 {
		return "", fmt.Errorf("the test's fetch answers %s, which the script never asked for", spellAnswer(s.unused[0]))
	}
	if thrown, ok := errors.AsType[*script.Thrown](err); ok {
		return "", toolError(thrown.Message)
	}
	return result, err
}

func (s *scriptCall) serveQuery(ctx context.Context, q script.Query) (script.Rows, error) {
	if s.failure != nil && !slices.Equal(sqltext.Keywords(q.SQL, 1), []string{"ROLLBACK"}) {
		return script.Rows{}, s.failure
	}
	fixed := q.Literal || !quotesArgument(strings.ToLower(q.SQL), s.args, false)
	sql, values, err := s.parameters(q)
	if err == nil {
		err = RefuseStatement(sql)
	}
	if err != nil {
		if !fixed {
			err = &script.Thrown{Message: err.Error()}
		}
		return script.Rows{}, err
	}
	result, err := s.runStatement(ctx, sql, values)
	if end, ok := errors.AsType[*ending](s.classify(err, fixed)); ok {
		s.failure = &script.Thrown{Message: end.message}
		return script.Rows{}, s.failure
	}
	if err != nil {
		return script.Rows{}, err
	}
	s.failure = nil
	if result.Cut {
		err := fmt.Errorf("a query gave the script more than the limit of %d MiB", maxScriptRows>>20)
		if !fixed {
			s.failure = &script.Thrown{Message: err.Error()}
			err = s.failure
		}
		return script.Rows{}, err
	}
	rows, err := pgjson.Encoder{Conn: s.tx.conn, NumericAsText: true}.Rows(ctx, result)
	return script.Rows{List: []byte(rows), Count: result.Count}, err
}

// quotesArgument reports whether SQL that a script has built holds any text of the model's. If it holds
// none, a fault in it is the script's. The names of the arguments themselves are the tool's.
func quotesArgument(sql string, value any, nested bool) bool {
	switch value := value.(type) {
	case string:
		text := strings.ToLower(strings.Trim(value, "; \t\r\n"))
		return text != "" && strings.Contains(sql, text)
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return quotesArgument(sql, item, true) })
	case map[string]any:
		for key, item := range value {
			if nested && quotesArgument(sql, key, true) || quotesArgument(sql, item, true) {
				return true
			}
		}
	}
	return false
}

// parameters returns the SQL with $n parameters only, and their values.
func (s *scriptCall) parameters(q script.Query) (sql string, values []any, err error) {
	var params any
	if q.Params != "" {
		if params, err = exact.Parse(q.Params); err != nil {
			return "", nil, fmt.Errorf("the parameters of db.query: %w", err)
		}
	}
	values, positional := params.([]any)
	named, _ := params.(map[string]any)
	sql = sqltext.ReplaceParams(q.SQL, func(name string) string {
		value, known := named[name]
		switch {
		case err != nil, known:
		case strings.HasPrefix(name, CallerPrefix):
			value, err = s.value(name)
		case params == nil && slices.Contains(s.tool.input.Properties(), name):
			value = s.args[name]
		default:
			err = fmt.Errorf("db.query has no value for @%s", name)
		}
		values = append(values, value)
		return "$" + strconv.Itoa(len(values))
	})
	if err == nil && sql != q.SQL && !positional && highestNumbered(q.SQL) > 0 {
		err = errors.New("db.query takes $1 with an array, or @name with an object, and this SQL has both")
	}
	if want := highestNumbered(sql); err == nil &&
		(want != len(values) || positional && highestNumbered(q.SQL) != len(params.([]any))) {
		err = fmt.Errorf("the SQL has %d parameters, and db.query was given %d", want, len(values))
	}
	return sql, values, err
}

// highestNumbered returns the n of the highest $n.
func highestNumbered(sql string) (highest int) {
	for token := range sqltext.Tokens(sql) {
		if rest, ok := strings.CutPrefix(sql[token.Pos:], "$"); ok {
			n, _ := strconv.Atoi(rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))])
			highest = max(highest, n)
		}
	}
	return highest
}

func (s *scriptCall) runStatement(ctx context.Context, sql string, values []any) (pgtext.Result, error) {
	statement := pgtext.Statement{SQL: sql, Args: make([][]byte, len(values)), MaxBytes: maxScriptRows}
	var types []uint32
	for i, value := range values {
		_, isList := value.([]any)
		// A list is spelt one way as an array and another as JSON. A connection remembers which it is.
		if isList && types == nil {
			if s.tx == nil {
				if _, err := s.query(ctx); err != nil {
					return pgtext.Result{}, err
				}
			}
			description, err := s.tx.conn.Describe(ctx, sql)
			if err != nil {
				return pgtext.Result{}, err
			}
			types = description.ParamOIDs
		}
		statement.Args[i] = pgjson.Argument(value, isList && i < len(types) && pgjson.IsJSON(types[i]))
	}
	results, err := s.read(ctx, statement)
	if err != nil {
		return pgtext.Result{}, err
	}
	return results[0], nil
}

// serveFetch lets a script catch only a failure that is sure to have sent nothing.
func (s *scriptCall) serveFetch(ctx context.Context, r script.Request) (script.Response, error) {
	if s.failure != nil {
		return script.Response{}, s.failure
	}
	request := outbound.Request(r)
	request.Method = strings.ToUpper(r.Method)
	if s.trace(request); s.answers() != nil {
		return s.answer(request)
	}
	response, err := s.send(ctx, request, s.hosts, 0)
	if errors.Is(err, outbound.ErrNotSent) {
		err = &script.Thrown{Message: err.Error()}
	}
	return script.Response(response), err
}
