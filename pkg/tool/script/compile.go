package script

import (
	"errors"
	"reflect"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"
	"github.com/dop251/goja/parser"
	"github.com/dop251/goja/unistring"
)

const (
	fileName = "script"
	// The globals that instrumented code calls have names that a script cannot spell.
	inspectHook = "%inspect"
	meantHook   = "%meant"
)

// A program is a compiled script, or the fault that it has.
type program struct {
	code     *goja.Program
	literals map[string]bool
	fault    *Fault
}

func compile(source string) *program {
	p := &program{literals: map[string]bool{}}
	// A source map comment would make the parser read a file.
	tree, err := goja.Parse(fileName, "(async function () {"+source+"\n})", parser.WithDisableSourceMaps)
	if err == nil && !isOneFunction(tree) {
		err = errors.New("a } closes more than the script has opened")
	}
	if err == nil {
		walk(reflect.ValueOf(tree), map[any]bool{}, p.instrument)
		p.code, err = goja.CompileAST(tree, true)
	}
	if syntax, ok := errors.AsType[*goja.CompilerSyntaxError](err); ok && syntax.File != nil {
		lastLine := strings.Count(strings.TrimRight(source, "\n"), "\n") + 1
		p.fault = &Fault{Line: min(syntax.File.Position(syntax.Offset).Line, lastLine), Message: syntax.Message}
	} else if err != nil {
		p.fault = &Fault{Message: err.Error()}
	}
	return p
}

func isOneFunction(tree *ast.Program) bool {
	statement, ok := tree.Body[0].(*ast.ExpressionStatement)
	if ok {
		_, ok = statement.Expression.(*ast.FunctionLiteral)
	}
	return ok && len(tree.Body) == 1
}

// walk visits each node once, children first. goja has no walker of its own.
func walk(v reflect.Value, seen map[any]bool, visit func(node any)) {
	switch v.Kind() {
	case reflect.Interface:
		walk(v.Elem(), seen, visit)
	case reflect.Pointer:
		if node := v.Interface(); !v.IsNil() && !seen[node] {
			seen[node] = true
			walk(v.Elem(), seen, visit)
			visit(node)
		}
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), seen, visit)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanInterface() {
				walk(v.Field(i), seen, visit)
			}
		}
	}
}

// instrument lets the runtime see an exception before any catch or finally can swallow it, and tell
// the errors that a script makes from those that the engine raises.
func (p *program) instrument(node any) {
	switch node := node.(type) {
	case *ast.StringLiteral:
		p.literals[node.Value.String()] = true
	case *ast.TemplateLiteral:
		if len(node.Expressions) == 0 {
			p.literals[node.Elements[0].Parsed.String()] = true
		}
	case *ast.ThrowStatement:
		if _, made := node.Argument.(*ast.NewExpression); made {
			node.Argument = hook(meantHook, node.Throw, node.Argument)
		}
	case *ast.TryStatement:
		// try { BODY } becomes try { try { BODY } catch (e) { throw inspect(e) } }.
		at := node.Try
		block := func(s ast.Statement) *ast.BlockStatement {
			return &ast.BlockStatement{LeftBrace: at, RightBrace: at, List: []ast.Statement{s}}
		}
		guard := func(body *ast.BlockStatement) *ast.BlockStatement {
			e := &ast.Identifier{Idx: at, Name: "e"}
			rethrow := &ast.ThrowStatement{Throw: at, Argument: hook(inspectHook, at, e)}
			return block(
				&ast.TryStatement{Try: at, Body: body, Catch: &ast.CatchStatement{Catch: at, Parameter: e, Body: block(rethrow)}},
			)
		}
		if node.Body = guard(node.Body); node.Catch != nil && node.Finally != nil {
			node.Catch.Body = guard(node.Catch.Body)
		}
	}
}

func hook(name unistring.String, at file.Idx, argument ast.Expression) ast.Expression {
	return &ast.CallExpression{
		Callee:           &ast.Identifier{Idx: at, Name: name},
		LeftParenthesis:  at,
		RightParenthesis: at,
		ArgumentList:     []ast.Expression{argument},
	}
}
