package script

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dop251/goja"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

const deepestCalls = 2000

// An execution is one run of a script, in a runtime of its own.
type execution struct {
	child
	*goja.Runtime
	program *program
	// stringify and rawJSON are taken before the script can replace them.
	stringify, rawJSON goja.Callable
	meant              map[goja.Value]bool
	unhandled          []*goja.Promise
	fault              *Fault
}

func (c child) run(p *program, o order) (last report) {
	e := &execution{child: c, Runtime: goja.New(), program: p, meant: map[goja.Value]bool{}}
	e.SetMaxCallStackSize(deepestCalls)
	e.SetTimeSource(func() time.Time { return time.Now().Add(time.Duration(o.ClockOffset)) })
	e.install(o)
	main, _ := goja.AssertFunction(must(e.RunProgram(p.code)))
	returned, err := main(goja.Undefined())
	if err == nil {
		// Reading the outcome can run the script's getters, so it is done as a call too.
		settle, _ := goja.AssertFunction(e.function(func(goja.FunctionCall) goja.Value {
			last = e.settle(returned.Export().(*goja.Promise))
			return nil
		}))
		_, err = settle(goja.Undefined())
	}
	if _, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		err = fmt.Errorf("its calls are nested deeper than the limit of %d", deepestCalls)
	}
	if err != nil && e.fault == nil {
		e.fault = &Fault{Message: err.Error()}
	}
	if e.fault != nil {
		return report{Fault: e.fault}
	}
	return last
}

// must passes an error on to the script, or to the call that is running it.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func (e *execution) function(f func(goja.FunctionCall) goja.Value) goja.Value { return e.ToValue(f) }

// settle counts a rejection that nothing awaited as the script's own: its work was left half done.
func (e *execution) settle(main *goja.Promise) report {
	for _, promise := range e.unhandled {
		e.inspect(promise.Result())
	}
	switch {
	case main.State() == goja.PromiseStateRejected:
		return report{Thrown: e.thrown(main.Result())}
	case len(e.unhandled) > 0:
		return report{Thrown: e.thrown(e.unhandled[0].Result())}
	case main.State() == goja.PromiseStatePending:
		return report{Fault: &Fault{Message: "it awaits a promise that nothing will settle"}}
	}
	return report{Result: e.toJSON(main.Result(), false)}
}

func (e *execution) thrown(value goja.Value) *Thrown {
	object, ok := value.(*goja.Object)
	switch {
	case !ok:
		return &Thrown{value.String()}
	case object.ClassName() == "Error":
		return &Thrown{cmp.Or(object.Get("message").String(), object.String())}
	}
	return &Thrown{e.toJSON(object, false)}
}

var stackLine = lazy.Regexp(`\b` + fileName + `:(\d+):`)

// inspect stops the script if an exception shows that it has a bug.
func (e *execution) inspect(value goja.Value) {
	object, ok := value.(*goja.Object)
	if !ok || object.ClassName() != "Error" || e.meant[object] || e.fault != nil {
		return
	}
	if name := fmt.Sprint(object.Get("name")); name != "ReferenceError" && name != "TypeError" {
		return
	}
	fault := &Fault{Message: object.String()}
	if match := stackLine().FindStringSubmatch(fmt.Sprint(object.Get("stack"))); match != nil {
		fault.Line, _ = strconv.Atoi(match[1])
	}
	e.fault = fault
	e.Interrupt(fault)
}

// refuse stops the script for using something wrongly.
func (e *execution) refuse(format string, args ...any) {
	err := e.NewTypeError("%s", fmt.Sprintf(format, args...))
	e.inspect(err)
	panic(err)
}

// watchExceptions makes every way of handling an exception pass it to inspect first.
func (e *execution) watchExceptions() {
	check(e.Set(inspectHook, e.function(func(call goja.FunctionCall) goja.Value {
		e.inspect(call.Argument(0))
		return call.Argument(0)
	})))
	check(e.Set(meantHook, e.function(func(call goja.FunctionCall) goja.Value {
		e.meant[call.Argument(0)] = true
		return call.Argument(0)
	})))
	e.SetPromiseRejectionTracker(func(promise *goja.Promise, operation goja.PromiseRejectionOperation) {
		if operation == goja.PromiseRejectionReject {
			e.unhandled = append(e.unhandled, promise)
		} else {
			e.unhandled = slices.DeleteFunc(e.unhandled, func(other *goja.Promise) bool { return other == promise })
		}
	})
	// catch, finally, allSettled and any all go through then.
	prototype := e.Get("Promise").ToObject(e.Runtime).Get("prototype").ToObject(e.Runtime)
	then, _ := goja.AssertFunction(prototype.Get("then"))
	check(prototype.Set("then", e.function(func(call goja.FunctionCall) goja.Value {
		onRejected := call.Argument(1)
		if handle, ok := goja.AssertFunction(onRejected); ok {
			onRejected = e.function(func(rejection goja.FunctionCall) goja.Value {
				e.inspect(rejection.Argument(0))
				return must(handle(goja.Undefined(), rejection.Argument(0)))
			})
		}
		return must(then(call.This, call.Argument(0), onRejected))
	})))
}
