package toolcall_test

import (
	"context"
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

func TestMain(m *testing.M) {
	code := m.Run()
	toolcall.Close()
	os.Exit(code)
}

const schema = `
	create type mood as enum ('calm', 'cross');
	create domain cents as bigint;
	create table accounts (id text primary key, owner text not null, balance numeric not null check (balance >= 0));
	create table credits (account text references accounts deferrable initially deferred, amount numeric, tags text[], detail jsonb);
	create role teller;
	grant select, insert, update on accounts to teller;
	alter table accounts enable row level security;
	create policy own on accounts using (owner = current_setting('app.user'));`

const seed = `delete from credits; delete from accounts; insert into accounts values ('A', 'ann', 10.50), ('B', 'bob', 20)`

// A world is a real database, and a person who always decides the same way.
type world struct {
	url      string
	admin    *pgtext.Conn
	idle     chan *pgtext.Conn
	decision toolcall.Decision
	asked    int
}

func newWorld(t testing.TB) *world {
	t.Helper()
	w := &world{url: pgtest.URL(t), idle: make(chan *pgtext.Conn, 64)}
	var err error
	if w.admin, _, err = w.Database(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for w.admin.Close(); len(w.idle) > 0; {
			(<-w.idle).Close()
		}
	})
	w.exec(t, schema+seed)
	return w
}

func (w *world) Database(ctx context.Context) (conn *pgtext.Conn, done func(), err error) {
	select {
	case conn = <-w.idle:
	default:
		conn, err = pgtext.ConnectForTools(ctx, w.url, nil)
	}
	return conn, func() {
		if !conn.Closed() {
			w.idle <- conn
		}
	}, err
}

func (w *world) Ask(context.Context, *gatev1.CallStep) (toolcall.Decision, error) {
	w.asked++
	return w.decision, nil
}

func (w *world) exec(t testing.TB, sql string) {
	t.Helper()
	if err := w.admin.Script(t.Context(), sql); err != nil {
		t.Fatal(err)
	}
}

// wantCredits checks the amounts that were committed.
func (w *world) wantCredits(t *testing.T, want string) {
	t.Helper()
	results, err := w.admin.Run(t.Context(), pgtext.SQL("select string_agg(amount::text, ' ' order by amount) from credits"))
	if err != nil {
		t.Fatal(err)
	}
	if got := string(results[0].Rows[0][0]); got != want {
		t.Errorf("the credits are %q, want %q", got, want)
	}
}

const input = `{"type": "object", "properties": {
	"id": {"type": "string"}, "amount": {"type": "number", "maximum": 1e30}, "text": {"type": "string"}, "list": {"type": "array"}}}`

func query(sql string) (q bundle.Query) {
	q.SQL = sqltext.ReplaceParams(sql, func(name string) string {
		q.Params = append(q.Params, bundle.Param{Name: name})
		return "$" + strconv.Itoa(len(q.Params))
	})
	return q
}

func sqlTool(statements ...string) bundle.Tool {
	tool := bundle.Tool{Name: "tool", Input: json.RawMessage(input)}
	for _, sql := range statements {
		tool.SQL = append(tool.SQL, bundle.Step{Query: query(sql)})
	}
	return tool
}

func scriptTool(source string) bundle.Tool {
	tool := sqlTool()
	tool.Script = source
	return tool
}

func with(tool bundle.Tool, change func(*bundle.Tool)) bundle.Tool {
	change(&tool)
	return tool
}

func newRun(t testing.TB, env toolcall.Environment, b bundle.Bundle) *toolcall.Run {
	t.Helper()
	box, err := toolcall.New(&b)
	if err != nil {
		t.Fatal(err)
	}
	run := &toolcall.Run{Toolbox: box, Env: env, Caller: map[string]any{"user": "ann", "account": "A"}}
	for _, tool := range b.Tools {
		run.Tools = append(run.Tools, tool.Name)
	}
	return run
}

func play(t testing.TB, run *toolcall.Run, tool, args string) *gatev1.CallStep {
	step := &gatev1.CallStep{Tool: tool, Arguments: args}
	run.Call(t.Context(), step)
	return step
}

func playOnce(t testing.TB, env toolcall.Environment, tool bundle.Tool, args string) *gatev1.CallStep {
	return play(t, newRun(t, env, bundle.Bundle{Tools: []bundle.Tool{tool}}), tool.Name, args)
}

// expect takes "ok RESULT", or another outcome and a part of its message.
func expect(t testing.TB, step *gatev1.CallStep, want string) {
	t.Helper()
	outcome, text, _ := strings.Cut(want, " ")
	got := toolcall.OutcomeName(step.GetOutcome())
	if got != outcome || !strings.Contains(step.GetResult(), text) || outcome == "ok" && step.GetResult() != text {
		t.Errorf("got %s %.600s\nwant %s", got, step.GetResult(), want)
	}
}

// A callCase is one call, how it ends, and the credits that it leaves.
type callCase struct {
	tool                bundle.Tool
	args, want, credits string
}

func (w *world) check(t *testing.T, cases map[string]callCase) {
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			w.exec(t, seed)
			expect(t, playOnce(t, w, tc.tool, tc.args), tc.want)
			w.wantCredits(t, tc.credits)
		})
	}
}
