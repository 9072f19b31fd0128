package mcpserve

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const mostParked = 1000

// A leg is one request of a call.
type leg struct {
	ctx     context.Context
	request *mcp.CallToolRequest
}

func (l leg) progress(progress, total float64, message string) {
	if token := l.request.Params.GetProgressToken(); token != nil {
		// A client that has gone needs none.
		_ = l.request.Session.NotifyProgress(
			l.ctx,
			&mcp.ProgressNotificationParams{ProgressToken: token, Progress: progress, Total: total, Message: message},
		)
	}
}

// An askingCall is a call of the 2026 revision that may ask. A question ends its request, so the call runs
// apart from it, and is parked until a request brings the answer. Nothing in it is done twice.
type askingCall struct {
	*server
	asker  string
	cancel func()
	leg    atomic.Pointer[leg]
	// out has what the current leg returns: a question, or the result.
	out    chan *mcp.CallToolResult
	answer chan error
}

func (s *server) fly(ctx context.Context, request *mcp.CallToolRequest, call *Call, asker string) *mcp.CallToolResult {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	// A question that nobody collects must not keep the result from being left.
	f := &askingCall{server: s, asker: asker, cancel: cancel, out: make(chan *mcp.CallToolResult, 2), answer: make(chan error, 1)}
	f.leg.Store(&leg{ctx, request})
	call.Ask = func(q Question) error { return f.ask(detached, q) }
	if call.Progress != nil {
		call.Progress = func(progress, total float64, message string) { f.leg.Load().progress(progress, total, message) }
	}
	go func() {
		defer cancel()
		f.out <- s.call(detached, call)
	}()
	return f.await(ctx)
}

func (f *askingCall) await(ctx context.Context) *mcp.CallToolResult {
	defer context.AfterFunc(ctx, f.cancel)()
	return <-f.out
}

func (f *askingCall) ask(ctx context.Context, q Question) error {
	defer f.waiting.Add(-1)
	switch {
	case f.waiting.Add(1) > mostParked:
		return fmt.Errorf("nothing was changed: the server is at its limit of %d open questions", mostParked)
	case ctx.Err() != nil:
		return ErrExpired
	}
	number := f.numbers.Add(1)
	f.parked.Store(number, f)
	f.out <- f.questions.put(f.leg.Load().request, f.asker, number, q)
	select {
	case err := <-f.answer:
		return err
	case <-time.After(QuestionLife):
	case <-ctx.Done():
	case <-f.life.Done():
	}
	if _, unanswered := f.parked.LoadAndDelete(number); !unanswered {
		return <-f.answer
	}
	f.cancel() // No request will come for the rest of the call.
	return ErrExpired
}

// resume gives a parked call its answer, and waits for what it does next.
func (s *server) resume(ctx context.Context, request *mcp.CallToolRequest, asker string) (*mcp.CallToolResult, error) {
	number, err := s.questions.redeem(request.Params.RequestState, binding(request, asker))
	if errors.Is(err, ErrForged) {
		return nil, err
	} else if err != nil {
		return Failure(err.Error()), nil
	}
	found, ok := s.parked.LoadAndDelete(number)
	if !ok {
		return Failure(ErrExpired.Error()), nil
	}
	f := found.(*askingCall)
	f.leg.Store(&leg{ctx, request})
	f.answer <- verdict(request.Params.InputResponses[confirmField])
	return f.await(ctx), nil
}
