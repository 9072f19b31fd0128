package dashboard

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

const (
	eventStream  = "text/event-stream"
	tilesPerPage = 60
	redrawEvery  = 250 * time.Millisecond
	// quietFor is how long a stream may say nothing, before a proxy would take it for dead.
	quietFor = 15 * time.Second
)

func listGates(v *pageRequest) error {
	response, err := v.api.ListGates(v.ctx, &registryv1.ListGatesRequest{PageSize: pageSize, PageToken: v.get("page")})
	if err != nil {
		return err
	}
	return v.show("gates", "Gates", view.Gates(response.GetGates(), v.pager(response.GetNextPageToken())))
}

func (v *pageRequest) board() (view.Board, error) {
	filter, search, page := v.get("show"), v.get("q"), v.get("page")
	response, err := v.api.GetBoard(
		v.ctx,
		&registryv1.GetBoardRequest{GateId: v.get("id"), Filter: filter, Search: search, PageSize: tilesPerPage, PageToken: page},
	)
	board := view.Board{
		GetBoardResponse: response, Filter: filter, Search: search, Pager: v.pager(response.GetNextPageToken()),
		Events: view.With(view.Path("gates", v.get("id"), "events"), "show", filter, "q", search, "page", page),
	}
	if gate := response.GetGate(); board.Ships() {
		library, _ := v.filesOf(gate.GetProject()) // Without it, the run plan says so itself.
		server := view.Find(library.GetTargets(), gate.GetName())
		board.OnlyStdio = server.GetServer() && server.GetPort() == 0
	}
	return board, err
}

func showBoard(v *pageRequest) error {
	board, err := v.board()
	if err != nil {
		return err
	}
	return v.show("gates", "Gate of "+board.GetGate().GetName(), board.Page())
}

// sendEvent marks every line, so that no text can end the event or begin another.
func sendEvent(w io.Writer, name string, html []byte) {
	html = bytes.ReplaceAll(bytes.ReplaceAll(html, []byte("\r"), []byte("&#13;")), []byte("\n"), []byte("\ndata: "))
	fmt.Fprintf(w, "event: %s\ndata: %s\n\n", name, html)
}

// endStream says why in place of the board, which would otherwise seem to run for ever.
func (v *pageRequest) endStream(why string) {
	v.w.Header().Set("Content-Type", eventStream)
	html, _ := view.Render(v.ctx, view.Stopped(why)) // It fails only if the browser has gone.
	sendEvent(v.w, "board", html)
	sendEvent(v.w, "finished", nil)
}

// streamBoard sends the board whenever it has changed. A browser whose stream ends early opens another.
func streamBoard(v *pageRequest) error {
	v.w.Header().Set("Content-Type", eventStream)
	v.w.Header().Set("X-Accel-Buffering", "no")
	var sent *registryv1.GetBoardResponse
	for spoke := time.Now(); ; {
		asked := time.Now()
		board, err := v.board()
		board.Watched = true
		if code := status.Code(err); code == codes.Unauthenticated || code == codes.NotFound ||
			code == codes.InvalidArgument {
			v.endStream(status.Convert(err).Message())
			return nil
		}
		if err == nil && (!proto.Equal(sent, board.GetBoardResponse) || time.Since(spoke) > quietFor) {
			var html []byte
			if html, err = view.Render(v.ctx, board.Standing()); err == nil {
				sendEvent(v.w, "board", html)
				sent, spoke = board.GetBoardResponse, time.Now()
			}
		}
		if sent.GetGate().GetFinished() {
			sendEvent(v.w, "finished", nil)
			return nil
		}
		if cmp.Or(err, http.NewResponseController(v.w).Flush()) != nil {
			return nil
		}
		select {
		case <-time.After(max(redrawEvery, 10*time.Since(asked))): // Watching a huge gate must not slow it.
		case <-v.ctx.Done():
			return nil
		case <-v.serving.Done():
			return nil
		}
	}
}

func cancelGate(v *pageRequest) error {
	_, err := v.api.CancelGate(v.ctx, &registryv1.CancelGateRequest{GateId: v.get("id")})
	return v.then(view.Path("gates", v.get("id")), err)
}

func showAttempt(v *pageRequest) error {
	position, positionErr := v.number("position")
	run, runErr := v.number("run")
	if err := cmp.Or(positionErr, runErr); err != nil {
		return err
	}
	result, err := v.api.GetScenarioResult(
		v.ctx,
		&registryv1.GetScenarioResultRequest{GateId: v.get("id"), Position: position, Run: run},
	)
	if err != nil {
		return err
	}
	return v.show("gates", result.GetTile().GetName(), view.Attempt(result))
}
