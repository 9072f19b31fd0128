// Package provider is what the router asks of a model provider, and what providers have in common.
package provider

import (
	"context"
	"fmt"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// A Provider makes one try at a request and never repeats it.
type Provider interface {
	// Chat takes a request from wire.Encode. The response has no usage if the server reported none.
	// An error that is not a *Failure is taken to be Transient.
	Chat(ctx context.Context, req *modelv1.ChatRequest) (*modelv1.ChatResponse, error)
}

// Kind says what can be done about a Failure.
type Kind int

const (
	// Transient may go away on another try.
	Transient Kind = iota
	// CutOff is an incomplete reply, or a conversation too long for the model.
	CutOff
	// Permanent needs a person: a key, a quota, a model's name.
	Permanent
)

// A Failure is a try that gave no whole message.
type Failure struct {
	Kind  Kind
	Cause string
	// RetryAfter is the wait that the server asked for, if any.
	RetryAfter time.Duration
	// Usage is what a cut-off reply consumed, if known.
	Usage *modelv1.Usage
}

func (f *Failure) Error() string { return f.Cause }

// Fail returns a Failure with a formatted cause.
func Fail(kind Kind, format string, args ...any) *Failure {
	return &Failure{Kind: kind, Cause: fmt.Sprintf(format, args...)}
}

// malformedTool is a name that wire.Encode refuses for a real tool, so no call to it can run.
const malformedTool = "(malformed call)"

// MalformedCall stands for a call that the server could not parse. Writing one is the model's
// behaviour, so it has to reach the tool layer and be rejected there.
func MalformedCall(text string) *modelv1.ToolCall {
	return &modelv1.ToolCall{Tool: malformedTool, Arguments: text}
}
