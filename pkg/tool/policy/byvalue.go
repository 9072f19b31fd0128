package policy

import (
	"math"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/shopspring/decimal"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// JSON does not tell 25 from 25.0, and an id may be text in one place and a number in another. Plain
// CEL would refuse 25 + 0.5, and would silently find "7" unequal to 7. These operators replace its own.
var byValue = map[string]struct {
	name   string
	result *cel.Type
	apply  func(a, b ref.Val) ref.Val
}{
	operators.Add:       {"add", cel.DynType, arithmetic(decimal.Decimal.Add, traits.Adder.Add)},
	operators.Subtract:  {"subtract", cel.DynType, arithmetic(decimal.Decimal.Sub, traits.Subtractor.Subtract)},
	operators.Multiply:  {"multiply", cel.DynType, arithmetic(decimal.Decimal.Mul, traits.Multiplier.Multiply)},
	operators.Divide:    {"divide", cel.DynType, divide},
	operators.Equals:    {"equals", cel.BoolType, func(a, b ref.Val) ref.Val { return types.Bool(equal(a, b)) }},
	operators.NotEquals: {"differs", cel.BoolType, func(a, b ref.Val) ref.Val { return types.Bool(!equal(a, b)) }},
	operators.In:        {"within", cel.BoolType, within},
}

func byValueFunctions() []cel.EnvOption {
	var options []cel.EnvOption
	for _, op := range byValue {
		options = append(options, cel.Function(op.name,
			cel.Overload(op.name+"_by_value", []*cel.Type{cel.DynType, cel.DynType}, op.result, cel.BinaryBinding(op.apply))))
	}
	return options
}

func useByValue(e ast.Expr) {
	if e.Kind() != ast.CallKind {
		return
	}
	if op, ok := byValue[e.AsCall().FunctionName()]; ok {
		e.SetKindCase(ast.NewExprFactory().NewCall(e.ID(), op.name, e.AsCall().Args()...))
	}
}

func number(v ref.Val) (decimal.Decimal, bool) {
	switch v := v.(type) {
	case types.Int:
		return decimal.NewFromInt(int64(v)), true
	case types.Double:
		if f := float64(v); !math.IsInf(f, 0) && !math.IsNaN(f) {
			return decimal.NewFromFloat(f), true
		}
	}
	return decimal.Decimal{}, false
}

func arithmetic[T any](
	onNumbers func(a, b decimal.Decimal) decimal.Decimal,
	onOthers func(T, ref.Val) ref.Val,
) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		x, xOK := number(a)
		y, yOK := number(b)
		if xOK && yOK {
			return types.DefaultTypeAdapter.NativeToValue(native(onNumbers(x, y)))
		}
		if left, ok := a.(T); ok {
			return onOthers(left, b)
		}
		return types.NewErr("arithmetic on %s and %s", a.Type().TypeName(), b.Type().TypeName())
	}
}

func divide(a, b ref.Val) ref.Val {
	if divisor, ok := number(b); ok && divisor.IsZero() {
		return types.NewErr("division by zero")
	}
	return arithmetic(decimal.Decimal.Div, traits.Divider.Divide)(a, b)
}

func equal(a, b ref.Val) bool {
	if _, ok := b.(types.String); ok {
		a, b = b, a
	}
	if text, ok := a.(types.String); ok {
		if y, ok := number(b); ok {
			x, ok := exact.Number(string(text))
			return ok && x.Equal(y) && x.StringFixed(max(0, -x.Exponent())) == string(text)
		}
	}
	return types.Equal(a, b) == types.True
}

func within(item, container ref.Val) ref.Val {
	iterable, ok := container.(traits.Iterable)
	if !ok {
		return types.NewErr("`in` needs a list or a map, not %s", container.Type().TypeName())
	}
	for it := iterable.Iterator(); it.HasNext() == types.True; {
		if equal(item, it.Next()) {
			return types.True
		}
	}
	return types.False
}
