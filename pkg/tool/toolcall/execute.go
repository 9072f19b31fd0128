package toolcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgjson"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/pkg/tool/builtin"
)

// CallerPrefix marks a name as a field of the caller.
const CallerPrefix = "caller."

// A Witness is a rehearsal that keeps track of whether each tool's real code ran.
type Witness interface {
	Answered(tool string, by gatev1.Ran)
}

func (c *call) answeredBy(by gatev1.Ran) {
	if witness, ok := c.Env.(Witness); ok {
		witness.Answered(c.tool.Name, by)
	}
}

func (c *call) execute(ctx context.Context) (string, error) {
	body := c.tool.Body
	if rehearsal, ok := c.Env.(Rehearsal); ok {
		// An attempt that met a conflict has left its request behind.
		if c.step.Requests = nil; body.HTTP != nil {
			if err := c.traceHTTP(body.HTTP); err != nil {
				return "", err
			}
		}
		if body.Builtin == builtin.Fetch {
			if _, err := c.fetchRequest(body.AllowHosts); err != nil {
				return "", err
			}
		}
		switch response := rehearsal.Response(c.tool.Name); {
		case response.GetError() != "":
			c.answeredBy(gatev1.Ran_RAN_RESPONSES)
			return "", toolError(response.GetError())
		case response != nil:
			c.answeredBy(gatev1.Ran_RAN_RESPONSES)
			return response.GetResultJson(), nil
		case c.answers() != nil:
			c.answeredBy(gatev1.Ran_RAN_REAL_IN_TESTS)
			return c.executeScript(ctx, body)
		case c.findApp():
			c.answeredBy(gatev1.Ran_RAN_REAL)
			return c.executeInApp(ctx)
		case c.tool.Twin != nil:
			c.answeredBy(gatev1.Ran_RAN_STAND_IN)
			body = *c.tool.Twin
		default:
			c.answeredBy(gatev1.Ran_RAN_REAL)
		}
		if body.ReachesOutside() {
			return "", errors.New("the tool reaches outside and has no twin stand-in")
		}
	}
	return c.executeBody(ctx, body)
}

func (c *call) executeBody(ctx context.Context, body bundle.Body) (string, error) {
	switch {
	case body.Result != nil:
		return string(body.Result), nil
	case body.SQL != nil:
		return c.executeSQL(ctx, body.SQL)
	case body.Script != "":
		return c.executeScript(ctx, body)
	case body.Builtin != "":
		return c.executeBuiltin(ctx, body)
	case body.Search != nil:
		return c.executeSearch(ctx, body.Search)
	case body.HTTP != nil:
		return c.executeHTTP(ctx, body)
	case body.Proxy != nil:
		return c.executeProxy(ctx)
	}
	return "", errors.New("the tool has no body that this version can run")
}

// executeSQL sends the steps together, pausing only where a row count is expected or a commit checked.
func (c *call) executeSQL(ctx context.Context, steps []bundle.Step) (string, error) {
	var batch []pgtext.Statement
	var last pgtext.Result
	for i, step := range steps {
		statement, err := c.bind(step.Query)
		if err != nil {
			return "", err
		}
		batch = append(batch, statement)
		place := len(batch) - 1
		if step.ExpectRows == nil {
			if i < len(steps)-1 {
				continue
			}
			if c.recorder() == nil && c.newWatch() == nil {
				batch = append(batch, c.closing()...)
			}
		}
		results, err := c.read(ctx, batch...)
		if err != nil {
			return "", c.classify(err, true)
		}
		last, batch = results[place], nil
		if step.ExpectRows != nil && last.Count != *step.ExpectRows {
			return "", toolError(
				cmp.Or(
					step.Error,
					fmt.Sprintf("The call matched %d rows, and must match %d. Nothing was changed.", last.Count, *step.ExpectRows),
				),
			)
		}
	}
	rows, err := pgjson.Encoder{Conn: c.tx.conn}.Rows(ctx, last)
	if err == nil && last.Cut {
		rows = cutList(rows, last.Count)
	}
	return rows, err
}

func (c *call) bind(query bundle.Query) (pgtext.Statement, error) {
	statement := pgtext.Statement{SQL: query.SQL, Args: make([][]byte, len(query.Params)), MaxBytes: MaxResult, MayWait: true}
	for i, param := range query.Params {
		value, err := c.value(param.Name)
		if err != nil {
			return statement, err
		}
		statement.Args[i] = pgjson.Argument(value, param.JSON)
	}
	return statement, nil
}

// value looks up an argument, which is null if absent, or a caller's field, which must be there.
// The field * is the whole caller.
func (c *call) value(name string) (any, error) {
	field, ofCaller := strings.CutPrefix(name, CallerPrefix)
	if !ofCaller {
		return c.args[name], nil
	}
	if field == "*" {
		whole := map[string]any{}
		maps.Copy(whole, c.Caller)
		return whole, nil
	}
	if c.Caller[field] == nil {
		return nil, fmt.Errorf("the caller has no %s", field)
	}
	return c.Caller[field], nil
}

// RefuseStatement returns an error for SQL that would break out of a call's one transaction.
func RefuseStatement(sql string) error {
	words := append(sqltext.Keywords(sql, 3), "", "", "")
	switch first := words[0]; {
	case first == "ROLLBACK" && slices.Contains(words[1:], "TO"):
	case slices.Contains([]string{"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "PREPARE", "DEALLOCATE", "DISCARD", "COPY"}, first):
		return fmt.Errorf("a tool's SQL runs in one transaction of Shipyard's, and cannot use %s", first)
	}
	return nil
}
