package standalone

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
)

// decisions has what an approver may say of a call, and the event that the audit log has for it.
var decisions = map[string]struct {
	state registryv1.CallState
	event string
}{
	"approve": {serve.Approved, "decided"}, "deny": {serve.Denied, "decided"},
	"done": {serve.Done, "settled"}, "failed": {serve.Failed, "settled"},
}

var errNotApprover = errors.New(
	"approving, settling, undoing and seeing rows need the approver's token, SHIPYARD_APPROVER_TOKEN",
)

// decide returns what became of a call that it approves, and nil for any other decision. The preview is
// the number of the one that the approver saw, or empty.
func (s *Server) decide(ctx context.Context, id, word, preview string) (*entry, error) {
	decision, known := decisions[word]
	seen, err := strconv.ParseInt(cmp.Or(preview, "0"), 10, 32)
	switch {
	case err != nil:
		return nil, status.Error(codes.InvalidArgument, "preview must be a whole number")
	case !known:
		return nil, status.Error(codes.InvalidArgument, "the decision must be approve, deny, done or failed")
	case s.state == nil:
		return nil, status.Errorf(codes.NotFound, "there is no call %.100q", id)
	}
	stored, err := s.state.Decide(id, s.liveSystem(), decision.state, int32(seen))
	if err != nil {
		return nil, err
	}
	s.audit.add(&entry{Time: time.Now(), Event: decision.event, Tool: stored.GetCall().GetTool(), CallID: id, Outcome: word})
	if decision.state != serve.Approved {
		return nil, nil
	}
	if _, err := s.resume(context.WithoutCancel(ctx), stored); err != nil {
		return nil, status.Errorf(codes.Unavailable, "the call is approved, and waits: %s", status.Convert(err).Message())
	}
	now, err := s.state.GetCalls(ctx, &registryv1.GetCallsRequest{CallIds: []string{id}})
	if err != nil || len(now.GetCalls()) == 0 {
		return nil, err
	}
	return s.describe(now.GetCalls()[0], true), nil
}

// resume counts as a call that is under way, so that a stop waits for it.
func (s *Server) resume(ctx context.Context, stored *registryv1.StoredCall) (serve.Result, error) {
	if !s.calls.TryAcquire(1) {
		return serve.Result{}, errBusy
	}
	defer s.calls.Release(1)
	r := &request{Server: s, call: &mcpserve.Call{}, approval: "approved"}
	r.call.Caller, r.call.Principal = stored.GetCall().GetCallerJson(), cmp.Or(stored.GetCall().GetRequestedBy()...)
	return s.engine.Resume(ctx, stored.GetCall().GetId(), serve.Client{Observe: r.observe, Wrote: r.wrote})
}

// describe shows a stored call, masked. Its arguments are whole, since a person decides by them.
func (s *Server) describe(stored *registryv1.StoredCall, withRows bool) *entry {
	call, m := stored.GetCall(), s.mask.Fresh()
	m.Learn(stored.GetArgumentsJson(), call.GetCallerJson())
	e := &entry{
		Time: call.GetCreatedAt().AsTime(), Event: "call", Tool: call.GetTool(), CallID: call.GetId(),
		Outcome: serve.StateName(call.GetState()), Policy: call.GetPolicy(), Person: cmp.Or(call.GetRequestedBy()...),
		Arguments: json.RawMessage(call.GetArgumentsJson()), Caller: json.RawMessage(m.Text(call.GetCallerJson())),
	}
	if call.GetState() != serve.Done {
		e.Error = call.GetResult()
	}
	if withRows {
		object := plainjson.Of(call)
		e.Record, e.Rows, e.Preview = call, object["rows"], object["preview"]
	}
	return e
}

// waiting returns the calls that need a person.
func (s *Server) waiting(withRows bool) (pending, unknown []*entry, err error) {
	pending, unknown = []*entry{}, []*entry{}
	if s.state == nil {
		return pending, unknown, nil
	}
	open, err := s.state.OpenCalls()
	for _, stored := range open {
		switch stored.GetCall().GetState() {
		case serve.Pending:
			pending = append(pending, s.describe(stored, withRows))
		case serve.Unknown:
			unknown = append(unknown, s.describe(stored, withRows))
		default:
		}
	}
	return pending, unknown, err
}

func (s *Server) serveDecision(w http.ResponseWriter, r *http.Request) {
	call, err := s.decide(r.Context(), r.PathValue("id"), r.PathValue("decision"), r.FormValue("preview"))
	if call == nil && err == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	answer(w, http.StatusOK, call, err)
}
