package script

import (
	"encoding/json"
	"sync"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
)

// install gives the script all that it can reach.
func (e *execution) install(o order) {
	e.SetParserOptions(parser.WithDisableSourceMaps)
	e.watchExceptions()
	builtin := e.Get("JSON").ToObject(e.Runtime)
	e.stringify, _ = goja.AssertFunction(builtin.Get("stringify"))
	e.rawJSON, _ = goja.AssertFunction(builtin.Get("rawJSON"))
	globals := e.fromJSON(o.Globals).ToObject(e.Runtime)
	for _, name := range globals.Keys() {
		check(e.Set(name, globals.Get(name)))
	}
	db, console := e.NewObject(), e.NewObject()
	check(db.Set("query", e.function(e.query)))
	discard := e.function(func(goja.FunctionCall) goja.Value { return goja.Undefined() })
	for _, level := range []string{"debug", "log", "info", "warn", "error"} {
		check(console.Set(level, discard))
	}
	check(e.Set("db", db))
	check(e.Set("console", console))
	if o.Fetch {
		build, _ := goja.AssertFunction(must(e.RunProgram(fetchProgram())))
		parse := e.function(func(call goja.FunctionCall) goja.Value {
			text := []byte(call.Argument(0).String())
			if !json.Valid(text) {
				e.throw("the response is not JSON")
			}
			return e.fromJSON(text)
		})
		check(e.Set("fetch", must(build(goja.Undefined(), e.function(e.send), parse))))
	}
}

func (e *execution) throw(message string) { panic(must(e.New(e.Get("Error"), e.ToValue(message)))) }

func (e *execution) await(r report) answer {
	if e.fault != nil {
		e.throw(e.fault.Message)
	}
	a := e.ask(r)
	if a.Stop {
		e.fault = &Fault{Message: "stopped"}
		e.Interrupt(e.fault)
		e.throw(e.fault.Message)
	}
	if a.Thrown != nil {
		e.throw(a.Thrown.Message)
	}
	return a
}

func (e *execution) query(call goja.FunctionCall) goja.Value {
	q := &Query{SQL: call.Argument(0).String()}
	if !goja.IsString(call.Argument(0)) || len(call.Arguments) > 2 || len(q.SQL) > MaxMessage {
		e.refuse("db.query takes SQL of up to %d MiB, then one array or object of parameters", MaxMessage>>20)
	}
	q.Literal = e.program.literals[q.SQL]
	if len(call.Arguments) == 2 {
		if _, ok := call.Argument(1).(*goja.Object); ok {
			q.Params = e.toJSON(call.Argument(1), true)
		} else if !goja.IsUndefined(call.Argument(1)) {
			e.refuse("the parameters of db.query must be an array or an object")
		}
	}
	rows := e.await(report{Query: q}).Rows
	list := e.fromJSON(rows.List).ToObject(e.Runtime)
	check(list.DefineDataProperty("rowCount", e.ToValue(rows.Count), goja.FLAG_FALSE, goja.FLAG_FALSE, goja.FLAG_FALSE))
	return list
}

func (e *execution) send(call goja.FunctionCall) goja.Value {
	var request Request
	if json.Unmarshal([]byte(e.toJSON(call.Argument(0), false)), &request) != nil {
		e.refuse("the method and the body of a fetch must be strings; JSON.stringify makes one")
	}
	return e.fromJSON(must(json.Marshal(e.await(report{Fetch: &request}).Response)))
}

var fetchProgram = sync.OnceValue(func() *goja.Program {
	return goja.MustCompile("fetch", `(send, parse) => async (url, {method = "GET", headers = {}, body} = {}) => {
		const pairs = Array.isArray(headers) ? headers : Object.entries(headers);
		const got = send({URL: String(url), Method: method, Body: body, Headers: Object.fromEntries(pairs.map(([k, v]) => [k, String(v)]))});
		return {
			status: got.Status,
			ok: got.Status >= 200 && got.Status < 300,
			headers: {get: name => got.Headers?.[name.toLowerCase()] ?? null},
			text: async () => got.Body,
			json: async () => parse(got.Body),
		};
	}`, true)
})
