// Package servetest is the conformance suite of the engine's stores. It plays the real engine on a store,
// with a real Postgres for the tools. The model and the payment service are stand-ins.
package servetest

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/livedb"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// The suite serves one name of one project.
const (
	Project = "shop"
	Name    = "desk"
)

// A Subject is a store under test, as one process sees it.
type Subject struct {
	serve.Store
	// Decide gives the word of a person who is not the asker: Approved, Denied, Done or Failed.
	Decide func(ctx context.Context, callID string, to registryv1.CallState) error
}

func desk(payURL string) *bundle.Bundle {
	input := json.RawMessage(`{"type":"object"}`)
	tool := func(name string, body bundle.Body) bundle.Tool {
		return bundle.Tool{Name: name, Input: input, Body: body}
	}
	insert := bundle.Body{SQL: []bundle.Step{{Query: bundle.Query{
		SQL: "insert into credits values ($1) returning note", Params: []bundle.Param{{Name: "note"}},
	}}}}
	verify := tool("verify", bundle.Body{Result: json.RawMessage(`"` + strings.Repeat("x", 30<<10) + `"`)})
	order := tool("order", insert)
	verify.ReadOnly, order.Approval = true, true
	pay := tool("pay", bundle.Body{
		HTTP: &bundle.HTTP{Method: http.MethodPost, URL: payURL}, AllowHosts: []string{strings.TrimPrefix(payURL, "http://")},
	})
	b := &bundle.Bundle{
		Tools: []bundle.Tool{
			verify, order, pay, tool("give", insert), tool("close", insert), tool("large", insert), tool("own", insert),
		},
		Policies: []bundle.Policy{
			{Name: "twice", Tools: []string{"give", "large"}, MaxCallsPerRun: new(2)},
			{Name: "verified", Tools: []string{"close"}, Deny: "!run.calls.exists(c, c.tool == 'verify')"},
			{Name: "own", Tools: []string{"own", "large"}, RequireApproval: "true", Approver: bundle.ApproverCaller},
			{Name: "colleague", Tools: []string{"large"}, RequireApproval: "true"},
		},
	}
	for _, t := range b.Tools {
		b.Server.Tools = append(b.Server.Tools, t.Name)
	}
	b.Agents = []bundle.Agent{{Name: "clerk", Tools: b.Server.Tools, MaxSteps: 3, Models: []bundle.Model{{Name: "openai/m"}}}}
	return b
}

// A world is one test's client, and two processes that share a store.
type world struct {
	*testing.T
	version  *serve.Version
	subjects [2]Subject
	// replica chooses the process that the next calls go to.
	replica int
	// token, caller and key say who calls. The test's name is in its first token, and in every row.
	token, caller, key string
	confirm            func() error
	// fault, if set, may fail a save before the store has it.
	fault func(*registryv1.SaveRunRequest) error
	paid  *atomic.Int32
	// answer is the payment service's.
	answer *atomic.Pointer[func(http.ResponseWriter)]
}

func newWorld(t *testing.T, pool *livedb.Pool, subjects [2]Subject) *world {
	t.Parallel()
	w := &world{
		T: t, subjects: subjects, token: t.Name(), caller: `{"id":"` + t.Name() + `"}`, paid: &atomic.Int32{},
		answer: &atomic.Pointer[func(http.ResponseWriter)]{},
	}
	service := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		w.paid.Add(1)
		if answer := w.answer.Load(); answer != nil {
			(*answer)(out)
		}
	}))
	t.Cleanup(service.Close)
	compiled, err := serve.Compile(desk(service.URL))
	w.must(err)
	w.version = &serve.Version{Compiled: compiled, Pool: pool, Variable: func(string) string { return "" }}
	return w
}

func (w *world) must(err error) {
	if w.Helper(); err != nil {
		w.Fatal(err)
	}
}

// with returns a copy of the client, changed.
func (w *world) with(change func(*world)) *world {
	other := *w
	change(&other)
	return &other
}

func (w *world) elsewhere() *world { return w.with(func(w *world) { w.replica = 1 - w.replica }) }

type faulty struct {
	serve.Store
	fault func(*registryv1.SaveRunRequest) error
}

func (f faulty) SaveRun(
	ctx context.Context,
	request *registryv1.SaveRunRequest,
	_ ...grpc.CallOption,
) (*registryv1.SaveRunResponse, error) {
	if f.fault != nil {
		if err := f.fault(request); err != nil {
			return nil, err
		}
	}
	return f.Store.SaveRun(ctx, request)
}

func (w *world) engine() *serve.Engine {
	return &serve.Engine{
		Store: faulty{w.subjects[w.replica].Store, w.fault}, Life: w.Context(), RunWindow: time.Hour, KeepsEveryRun: true,
		Open: func(context.Context, *registryv1.Serving) (*serve.Version, error) { return w.version, nil },
	}
}

func (w *world) newRun() *registryv1.OpenRunResponse {
	return &registryv1.OpenRunResponse{
		Run: &registryv1.Run{Project: Project, Agent: Name, StartedBy: w.token, CallerJson: w.caller},
	}
}

func (w *world) client() serve.Client {
	client := serve.Client{RunKey: &w.key}
	if w.confirm != nil {
		client.Confirm = func(*gatev1.CallStep, *mask.Mask) error { return w.confirm() }
	}
	return client
}

func (w *world) arguments() string { return `{"note":"` + w.Name() + `"}` }

func (w *world) try(tool string) (*gatev1.CallStep, error) {
	result, err := w.engine().Call(w.newRun(), serve.Call{Client: w.client(), Tool: tool, Arguments: w.arguments()})
	return result.Step, err
}

// call wants an outcome, and texts in the result.
func (w *world) call(tool, outcome string, texts ...string) *gatev1.CallStep {
	w.Helper()
	step, err := w.try(tool)
	if w.must(err); toolcall.OutcomeName(step.GetOutcome()) != outcome {
		w.Fatalf("%s should be %s: %.300v", tool, outcome, step)
	}
	for _, text := range texts {
		if !strings.Contains(step.GetResult(), text) {
			w.Fatalf("%s gave no %q: %.300v", tool, text, step)
		}
	}
	return step
}

func (w *world) wantRows(want string) {
	w.Helper()
	conn, done, err := w.version.Pool.Take(w.Context())
	w.must(err)
	defer done()
	results, err := conn.Run(w.Context(), pgtext.SQL("select count(*) from credits where note = $1", w.Name()))
	if w.must(err); string(results[0].Rows[0][0]) != want {
		w.Fatalf("%s rows were written, not %s", results[0].Rows[0][0], want)
	}
}

func (w *world) record(id string) *registryv1.StoredCall {
	w.Helper()
	response, err := w.subjects[w.replica].GetCalls(w.Context(), &registryv1.GetCallsRequest{CallIds: []string{id}})
	if w.must(err); len(response.GetCalls()) != 1 {
		w.Fatalf("there is no record of call %q", id)
	}
	return response.GetCalls()[0]
}

// approve has both processes race to carry the call out, as two deliveries of its event would.
func (w *world) approve(id string) {
	w.Helper()
	w.approveOn(id, w, w.elsewhere())
}

// approveOn has each of the processes try the call once.
func (w *world) approveOn(id string, processes ...*world) {
	w.Helper()
	decided := make(chan error, 1)
	go func() { decided <- w.subjects[0].Decide(w.Context(), id, serve.Approved) }()
	for w.record(id).GetCall().GetState() == serve.Pending && len(decided) == 0 {
		time.Sleep(time.Millisecond)
	}
	var all sync.WaitGroup
	for _, process := range processes {
		all.Go(func() {
			if _, err := process.engine().Resume(w.Context(), id, serve.Client{}); err != nil && status.Code(err) != codes.Aborted {
				w.Error(err)
			}
		})
	}
	all.Wait()
	w.must(<-decided)
}

// A model calls the tool that the user names, and then says what it has been told. "TOOL, then fail" and
// "TOOL, then panic" do that in place of a reply.
type model struct{ arguments string }

func (m model) Chat(_ context.Context, request *modelv1.ChatRequest, _ ...grpc.CallOption) (*modelv1.ChatResponse, error) {
	messages, said, told := request.GetMessages(), "", ""
	for _, message := range messages {
		if message.GetRole() == modelv1.Role_ROLE_USER {
			said = message.GetText()
		} else if message.GetRole() == modelv1.Role_ROLE_TOOL {
			told += message.GetText()
		}
	}
	reply := &modelv1.Message{Role: modelv1.Role_ROLE_ASSISTANT, Text: told}
	switch tool, then, _ := strings.Cut(said, ", then "); {
	case messages[len(messages)-1].GetRole() == modelv1.Role_ROLE_USER && tool != "well?":
		reply.Text, reply.Calls = "", []*modelv1.ToolCall{{Id: "1", Tool: tool, Arguments: m.arguments}}
	case then == "fail":
		return nil, status.Error(codes.Unavailable, "the model is down")
	case then == "panic":
		panic("the model's stand-in was told to")
	}
	return &modelv1.ChatResponse{Message: reply}, nil
}

// chat starts a conversation if it is given no run.
func (w *world) chat(runID, message string) (_ *runnerv1.Done, err error) {
	opened := w.newRun()
	if runID != "" {
		if opened, err = w.subjects[w.replica].OpenRun(w.Context(), &registryv1.OpenRunRequest{
			Token: &registryv1.Token{Name: w.token, SpeaksForCallers: true}, RunId: runID, CallerJson: w.caller,
			Project: Project,
		}); err != nil {
			return nil, err
		}
	}
	return w.engine().Chat(opened, serve.Turn{
		Client: w.client(), Agent: "clerk", Message: message,
		Begin: func(context.Context, *serve.Version, *bundle.Agent) (serve.Play, error) {
			return serve.Play{Models: []string{"openai/m"}, Router: model{w.arguments()}}, nil
		},
	})
}

func (w *world) say(runID, message, wantInReply string) string {
	w.Helper()
	done, err := w.chat(runID, message)
	if w.must(err); !strings.Contains(done.GetReply(), wantInReply) {
		w.Fatalf("no %q in the reply to %q: %.300v", wantInReply, message, done)
	}
	return done.GetRunId()
}
