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

	"github.com/shipyard-dev/shipyard/pkg/exact"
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
}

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
		c.noteField(e)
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

func (c *Condition) noteField(e ast.Expr) {
	var operand ast.Expr
	var field string
	switch e.Kind() {
	case ast.IdentKind:
		if _, seen := c.Fields[e.AsIdent()]; !seen {
			c.Fields[e.AsIdent()] = nil
		}
		return
	case ast.SelectKind:
		operand, field = e.AsSelect().Operand(), e.AsSelect().FieldName()
	case ast.CallKind:
		var key ast.Expr
		switch call := e.AsCall(); call.FunctionName() {
		case operators.Index, operators.OptIndex, operators.OptSelect:
			operand, key = call.Args()[0], call.Args()[1]
		case operators.In:
			key, operand = call.Args()[0], call.Args()[1]
		default:
			return
		}
		name, ok := key.AsLiteral().(types.String)
		if !ok {
			return
		}
		field = string(name)
	default:
		return
	}
	if operand.Kind() == ast.IdentKind {
		c.Fields[operand.AsIdent()] = append(c.Fields[operand.AsIdent()], field)
	}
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
