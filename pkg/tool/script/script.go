// Package script runs tools' JavaScript in warm child processes, so that a script which loops or eats
// memory costs one child and nothing else. Every call gets a new runtime. A child is this same binary:
// importing the package is all that a program, or a test, needs to do.
package script

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

const (
	// MaxMemory is the most that a script may hold, in bytes.
	MaxMemory = 256 << 20
	// MaxMessage is the most that a script may return, or pass to one query or fetch, in bytes.
	MaxMessage = 16 << 20

	defaultOwnTime = 5 * time.Second
	totalTime      = time.Minute
)

// A Call is the body of an async function, and what it can reach.
type Call struct {
	Source string
	// Globals is a JSON object. Each of its keys becomes a global.
	Globals string
	// ClockOffset is how far Date is ahead of the real clock.
	ClockOffset time.Duration
	// Query and Fetch return a *Thrown for an error that the script may catch. Any other error stops the
	// script, and is the one that Run returns. With no Fetch, the script has no fetch.
	Query func(context.Context, Query) (Rows, error)
	Fetch func(context.Context, Request) (Response, error)
}

// A Query is a call of db.query.
type Query struct {
	SQL string
	// Params is JSON, or empty if the script gave none.
	Params string
	// Literal means that the SQL is a string in the script's source.
	Literal bool
}

// Rows answers a Query.
type Rows struct {
	List  json.RawMessage
	Count int64
}

// A Request is a call of fetch.
type Request struct {
	Method, URL string
	Headers     map[string]string
	Body        string
}

// A Response answers a Request. Its headers' names are in lower case.
type Response struct {
	Status  int
	Headers map[string]string
	Body    string
}

// Thrown is an exception that is meant: one that a script throws, or may catch.
type Thrown struct{ Message string }

func (t *Thrown) Error() string { return t.Message }

// A Fault is a mistake in a script. Its line counts from 1, and is 0 if it is not known.
type Fault struct {
	Line    int
	Message string
}

func (f *Fault) Error() string {
	if f.Line == 0 {
		return "the script is at fault: " + f.Message
	}
	return fmt.Sprintf("line %d of the script: %s", f.Line, f.Message)
}

// Check compiles a script without running it. A syntax error is a *Fault.
func (p *Pool) Check(ctx context.Context, source string) error {
	_, err := p.play(ctx, Call{Source: source}, order{CheckOnly: true})
	return err
}

// Run returns the JSON of what the script returns. Any error but a *Thrown means that it is broken.
func (p *Pool) Run(ctx context.Context, call Call) (string, error) {
	return p.play(
		ctx,
		call,
		order{Globals: json.RawMessage(call.Globals), Fetch: call.Fetch != nil, ClockOffset: int64(call.ClockOffset)},
	)
}

func (p *Pool) play(ctx context.Context, call Call, first order) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, totalTime, errTooLong)
	defer cancel()
	w, err := p.begin(ctx, call.Source, first)
	if err != nil {
		return "", err
	}
	spare := context.AfterFunc(ctx, w.kill)
	last, stopped, err := w.converse(ctx, call, p.ownTime())
	p.release(w, spare() && err == nil && !last.Spent)
	switch {
	case stopped != nil && ctx.Err() != nil:
		return "", fmt.Errorf("%w: %w", context.Cause(ctx), stopped)
	case stopped != nil:
		return "", stopped
	case err != nil && ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil:
		return "", w.explain(err, p.ownTime())
	case last.Fault != nil:
		return "", last.Fault
	case last.Thrown != nil:
		return "", last.Thrown
	}
	return last.Result, nil
}

var errTooLong = fmt.Errorf("the script passed its limit of %v, queries and requests included", totalTime)

// converse serves the script until its last report. stopped is the error of a query or a fetch that
// ended it, and err that of the child.
func (w *worker) converse(ctx context.Context, call Call, ownTime time.Duration) (last report, stopped, err error) {
	for {
		since := time.Now()
		if last, err = w.receive(since.Add(ownTime)); err != nil || last.Query == nil && last.Fetch == nil {
			return last, stopped, err
		}
		ownTime -= time.Since(since)
		var reply answer
		switch {
		case stopped != nil:
		case last.Query != nil:
			reply.Rows, stopped = call.Query(ctx, *last.Query)
		default:
			reply.Response, stopped = call.Fetch(ctx, *last.Fetch)
		}
		if thrown, ok := errors.AsType[*Thrown](stopped); ok {
			reply.Thrown, stopped = thrown, nil
		}
		reply.Stop = stopped != nil
		if err = w.encoder.Encode(reply); err != nil {
			return last, stopped, err
		}
	}
}
