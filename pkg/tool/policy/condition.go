// Package policy compiles and evaluates the CEL conditions of policies.
package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"github.com/shopspring/decimal"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := append(byValueFunctions(), ext.Strings(), ext.Math(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true))
	for _, name := range []string{"args", "caller", "facts", "run"} {
		options = append(options, cel.Variable(name, cel.MapType(cel.StringType, cel.DynType)))
	}
	return cel.NewEnv(options...)
})

// A Condition is safe for concurrent use.
type Condition struct {
	program cel.Program
	// Fields lists the fields that it reads of args, caller, facts and run.
	Fields map[string][]string
	// Comparisons are its tests of such a field for equality with a given text.
	Comparisons []Comparison
}

// A Comparison is VARIABLE.FIELD == 'TEXT', or the same with != or in.
type Comparison struct{ Variable, Field, Text string }

// Compile checks a condition's syntax and types.
func Compile(source string) (*Condition, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, plain(issues)
	}
	c := &Condition{Fields: map[string][]string{}}
	ast.PostOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		c.note(e)
		useByValue(e)
	}))
	if tree, issues = env.Check(tree); issues.Err() != nil {
		return nil, plain(issues)
	}
	if kind := tree.OutputType().Kind(); kind != types.BoolKind && kind != types.DynKind {
		return nil, fmt.Errorf("it gives a value of type %s, and must give true or false", tree.OutputType())
	}
	c.program, err = env.Program(tree)
	return c, err
}

func plain(issues *cel.Issues) error {
	first := issues.Errors()[0]
	return fmt.Errorf("%s, at character %d", strings.TrimSuffix(first.Message, " (in container '')"), first.Location.Column()+1)
}

func (c *Condition) note(e ast.Expr) {
	if _, seen := c.Fields[e.AsIdent()]; e.Kind() == ast.IdentKind && !seen {
		c.Fields[e.AsIdent()] = nil
	}
	if variable, field, ok := fieldOf(e); ok {
		c.Fields[variable] = append(c.Fields[variable], field)
	}
	switch args := e.AsCall().Args(); e.AsCall().FunctionName() {
	case operators.Equals, operators.NotEquals:
		c.noteComparison(args[0], args[1])
		c.noteComparison(args[1], args[0])
	case operators.In:
		if variable, field, ok := keyOf(args[1], args[0]); ok {
			c.Fields[variable] = append(c.Fields[variable], field)
		}
		for _, choice := range args[1].AsList().Elements() {
			c.noteComparison(args[0], choice)
		}
	}
}

func (c *Condition) noteComparison(read, with ast.Expr) {
	variable, field, isField := fieldOf(read)
	if text, isText := with.AsLiteral().(types.String); isField && isText {
		c.Comparisons = append(c.Comparisons, Comparison{variable, field, string(text)})
	}
}

func fieldOf(e ast.Expr) (variable, field string, ok bool) {
	if e.Kind() == ast.SelectKind {
		operand := e.AsSelect().Operand()
		return operand.AsIdent(), e.AsSelect().FieldName(), operand.Kind() == ast.IdentKind
	}
	switch call := e.AsCall(); call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		return keyOf(call.Args()[0], call.Args()[1])
	}
	return "", "", false
}

func keyOf(operand, key ast.Expr) (variable, field string, ok bool) {
	name, isText := key.AsLiteral().(types.String)
	return operand.AsIdent(), string(name), isText && operand.Kind() == ast.IdentKind
}

// Input is what a condition sees, as values of package exact.
type Input struct {
	Args, Caller, Facts map[string]any
	// Run is called only for a condition that reads it.
	Run func() map[string]any
}

// Holds evaluates the condition.
func (c *Condition) Holds(in Input) (bool, error) {
	variables := map[string]any{"args": in.Args, "caller": in.Caller, "facts": in.Facts}
	if _, used := c.Fields["run"]; used {
		variables["run"] = in.Run()
	}
	value, _, err := c.program.Eval(exact.Map(variables, func(leaf any) any {
		if number, ok := leaf.(json.Number); ok {
			d, _ := exact.Number(string(number))
			return native(d)
		}
		return leaf
	}))
	if err != nil && strings.HasPrefix(err.Error(), "no such overload") {
		return false, fmt.Errorf("it met a value of the wrong type, such as null or text where a number is compared (%w)", err)
	}
	if err != nil {
		return false, err
	}
	holds, ok := value.Value().(bool)
	if !ok {
		return false, errors.New("it gave neither true nor false")
	}
	return holds, nil
}

// native gives CEL an int where it can. A decimal with more digits than a double has is rounded
// away from the shorter number next to it, so that 25.000000000000000001 > 25.
func native(d decimal.Decimal) any {
	if d.IsInteger() && d.BigInt().IsInt64() {
		return d.IntPart()
	}
	f := d.InexactFloat64()
	if math.IsInf(f, 0) {
		return f
	}
	if side := d.Cmp(decimal.NewFromFloat(f)); side != 0 {
		return math.Nextafter(f, math.Inf(side))
	}
	return f
}
