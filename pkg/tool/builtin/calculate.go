package builtin

import (
	"cmp"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"math/big"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// places is where a result with no exact decimal form is rounded.
const places = 20

var (
	errNotArithmetic = errors.New("an expression has only decimal numbers, + - * / and parentheses")
	arithmeticOnly   = lazy.Regexp(`^[\d.+\-*/()\s]+$`)
	// Go would read these as comments or other operators, and 010 as octal.
	adjacentSigns = lazy.Regexp(`[+\-*/]`)
	leadingZeros  = lazy.Regexp(`(^|[^\d.])0+(\d)`)
	spaces        = lazy.Regexp(`\s`)
)

func calculate(args map[string]any) (map[string]any, error) {
	source := text(args, "expression")
	tree, err := parser.ParseExpr(
		adjacentSigns().ReplaceAllString(leadingZeros().ReplaceAllString(spaces().ReplaceAllString(source, " "), "$1$2"), "$0 "),
	)
	if err != nil || !arithmeticOnly().MatchString(source) {
		return nil, errNotArithmetic
	}
	value, err := evaluate(tree)
	if err != nil {
		return nil, err
	}
	digits, exact := value.FloatPrec()
	if !exact {
		digits = places
	}
	return map[string]any{"result": value.FloatString(digits), "exact": exact}, nil
}

func evaluate(node ast.Expr) (*big.Rat, error) {
	switch node := node.(type) {
	case *ast.BasicLit:
		if value, ok := new(big.Rat).SetString(node.Value); ok {
			return value, nil
		}
	case *ast.ParenExpr:
		return evaluate(node.X)
	case *ast.UnaryExpr:
		return evaluate(&ast.BinaryExpr{X: &ast.BasicLit{Value: "0"}, Op: node.Op, Y: node.X})
	case *ast.BinaryExpr:
		x, xErr := evaluate(node.X)
		y, yErr := evaluate(node.Y)
		switch {
		case xErr != nil || yErr != nil:
			return nil, cmp.Or(xErr, yErr)
		case node.Op == token.QUO && y.Sign() == 0:
			return nil, errors.New("it divides by zero")
		}
		operations := map[token.Token]func(a, b *big.Rat) *big.Rat{
			token.ADD: x.Add, token.SUB: x.Sub, token.MUL: x.Mul, token.QUO: x.Quo,
		}
		return operations[node.Op](x, y), nil
	}
	return nil, errNotArithmetic
}
