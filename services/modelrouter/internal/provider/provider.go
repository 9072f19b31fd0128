// Package provider is what the router asks of a model provider, and what providers have in common.
package provider

import (
	"context"
	"fmt"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// A Provider makes one try at a request and never repeats it.
type Provider interface {
	// Chat takes a request from wire.Encode. An error that is not a *Failure is taken to be Transient.
	// If onText is set, it asks for a stream, and gives onText each piece of the text as it comes.
	Chat(ctx context.Context, req *modelv1.ChatRequest, onText func(string)) (*Reply, error)
}

// An Embedder is a provider that has embedding models.
type Embedder interface {
	Embed(ctx context.Context, model string, texts []string) (*Reply, error)
}

// A Forwarder is a provider that can be given an external agent's request as it was sent.
type Forwarder interface {
	Speaks(modelv1.Protocol) bool
	// Forward sets the model, and a limit on the reply unless that is 0.
	Forward(ctx context.Context, model string, req *modelv1.Original, limit int64) (*Reply, error)
}

// A Reply is one whole message, or the vectors of some texts.
type Reply struct {
	Message *modelv1.Message
	Vectors []*modelv1.Vector
	// Original has the server's own bytes, in answer to a forwarded request.
	Original []byte
	// Usage is nil if the server reported none.
	Usage *Usage
	// standIn means that the server's bytes hold an error, and the message stands for that.
	standIn bool
}

// Usage is the tokens of one try, in sums that mean the same for every provider.
type Usage struct {
	// InputTokens includes those read from the cache and those written to it.
	InputTokens       int64
	CachedInputTokens int64
	// CacheWriteTokens are billed above the input price.
	CacheWriteTokens int64
	// OutputTokens includes thinking.
	OutputTokens int64
}

// Kind says what can be done about a Failure.
type Kind int

const (
	// Transient may go away on another try.
	Transient Kind = iota
	// CutOff is an incomplete reply, or a conversation too long for the model.
	CutOff
	// Permanent needs a person: a key, a model's name, a request that the server refuses.
	Permanent
	// Quota is an allowance that is used up. Waiting will not help, but another model may.
	Quota
)

// A Failure is a try that gave no whole message.
type Failure struct {
	Kind  Kind
	Cause string
	// RetryAfter is the wait that the server asked for, if any.
	RetryAfter time.Duration
	// Status is the HTTP status, if that was an error.
	Status int
	// Usage is what an unusable reply consumed, if known.
	Usage *Usage
}

func (f *Failure) Error() string { return f.Cause }

// Fail returns a Failure with a formatted cause.
func Fail(kind Kind, format string, args ...any) *Failure {
	return &Failure{Kind: kind, Cause: fmt.Sprintf(format, args...)}
}

// Using records what the failed try consumed.
func (f *Failure) Using(usage *Usage) *Failure {
	f.Usage = usage
	return f
}

// AtLengthLimit is the failure of a reply that reached max_tokens.
func AtLengthLimit(usage *Usage) *Failure {
	return Fail(CutOff, "the reply was cut off at its length limit; raise max_tokens").Using(usage)
}

// UnknownFinish is the failure of a reply that is not known to be whole.
func UnknownFinish(reason string, usage *Usage) *Failure {
	return Fail(Transient, "the reply has a missing or unknown finish reason, %q", reason).Using(usage)
}

// malformedTool is a name that wire.Encode refuses for a real tool, so no call to it can run.
const malformedTool = "(malformed call)"

// MalformedCall stands for a call that the server could not parse. Writing one is the model's
// behaviour, so it has to reach the tool layer and be rejected there.
func MalformedCall(text string) *modelv1.ToolCall {
	return &modelv1.ToolCall{Tool: malformedTool, Arguments: text}
}

// badCallErrors are how Ollama's parsers say, with status 500, that they could not read a model's call.
var badCallErrors = lazy.Regexp(
	`error parsing tool call|^failed to parse JSON|^empty function name|^XML syntax error|^expected element type`)

// IsBadCall reports whether a server's error is about what the model wrote, and so no outage.
func IsBadCall(detail string) bool { return badCallErrors().MatchString(detail) }

// Malformed is a reply that holds only a MalformedCall.
func Malformed(text string, usage *Usage) *Reply {
	return &Reply{Message: &modelv1.Message{Calls: []*modelv1.ToolCall{MalformedCall(text)}}, Usage: usage}
}
