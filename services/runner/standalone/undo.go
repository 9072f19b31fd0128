package standalone

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// callsOfRun takes the id of the run, or of one of its calls. The oldest call is first.
func (s *Server) callsOfRun(id string) (calls []*registryv1.Call, err error) {
	run, _, _ := strings.Cut(id, "-")
	if s.state != nil {
		calls, err = s.state.CallsOfRun(run)
	}
	if len(calls) == 0 && err == nil {
		err = status.Errorf(codes.NotFound, "no write of run %.100q is kept", run)
	}
	for _, call := range calls {
		m := s.mask.Fresh()
		m.Learn(call.GetCallerJson())
		call.CallerJson = m.Text(call.GetCallerJson())
	}
	slices.SortStableFunc(calls, func(a, b *registryv1.Call) int {
		return a.GetCreatedAt().AsTime().Compare(b.GetCreatedAt().AsTime())
	})
	return calls, err
}

// undo takes a run and perhaps a call's number, or else a bundle's digest. It only plans unless commit is true.
func (s *Server) undo(form url.Values) (*registryv1.UndoRunsResponse, error) {
	var calls []*registryv1.Call
	var err error
	switch run, digest := form.Get("run"), form.Get("bundle"); {
	case (run == "") == (digest == ""):
		err = status.Error(codes.InvalidArgument, "name either a run or a bundle to undo")
	case run != "":
		calls, err = s.callsOfRun(run)
	case s.state != nil:
		calls, err = s.state.CallsOfBundle(digest, s.liveSystem())
	}
	if err != nil {
		return nil, err
	}
	request := &runnerv1.UndoRequest{Commit: form.Get("commit") == "true", PlanDigest: form.Get("plan_digest"), By: "approver"}
	// A call's own id stands for that call alone.
	_, number, _ := strings.Cut(form.Get("run"), "-")
	number = cmp.Or(form.Get("call"), number)
	for _, call := range calls {
		if number == "" || call.GetId() == call.GetRunId()+"-"+number {
			request.CallIds = append(request.CallIds, call.GetId())
		}
	}
	if len(request.GetCallIds()) == 0 {
		return nil, status.Error(codes.NotFound, "no such write is kept")
	}
	if !s.calls.TryAcquire(1) {
		return nil, errBusy
	}
	defer s.calls.Release(1)
	response, err := s.engine.Undo(request)
	for _, call := range response.GetCalls() {
		if call.CallerJson = ""; response.GetUndone() {
			s.audit.add(&entry{
				Time: time.Now(), Event: "undone", Outcome: "ok", CallID: call.GetUndoes(), Written: call.GetRows().GetCounts(),
			})
		}
	}
	return response, err
}

func (s *Server) serveRun(w http.ResponseWriter, r *http.Request) {
	calls, err := s.callsOfRun(r.PathValue("id"))
	answer(w, http.StatusOK, map[string]any{"calls": plainjson.Of(&registryv1.GetRunResponse{Calls: calls})["calls"]}, err)
}

func (s *Server) serveUndo(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	response, err := s.undo(r.Form)
	code := http.StatusOK
	if len(response.GetObstacles()) > 0 {
		code = http.StatusConflict
	}
	answer(w, code, plainjson.Of(response), err)
}

// forApprover keeps decisions from the client's token, and rows too: a tool's result may show less than they do.
func (s *Server) forApprover(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !matches(bearer(r), s.ApproverHash) {
			http.Error(w, errNotApprover.Error(), http.StatusForbidden)
			return
		}
		next(w, r)
	}
}

// answer writes the error, or else the value as JSON.
func answer(w http.ResponseWriter, code int, value any, err error) {
	if err != nil {
		known := map[codes.Code]int{
			codes.InvalidArgument: http.StatusBadRequest, codes.NotFound: http.StatusNotFound,
			codes.FailedPrecondition: http.StatusConflict,
		}
		http.Error(w, status.Convert(err).Message(), cmp.Or(known[status.Code(err)], http.StatusServiceUnavailable))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(value)
}
