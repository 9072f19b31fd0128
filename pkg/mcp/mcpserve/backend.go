// Package mcpserve offers a Backend's tools over MCP, on both protocol revisions. It owns the protocol:
// sessions, list changes, progress and asking the person. The backend owns what a call does.
//
//	server := mcpserve.New(ctx, backend, mcpserve.Options{Name: ..., Identify: ...})
//	handler := mcpserve.CheckOrigin(origins, yourAuthentication(server.Handler(mcpserve.Limits{...})))
package mcpserve

import (
	"context"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Backend is a set of tools. It is used concurrently.
type Backend interface {
	// Tools returns those that can be called now, and a channel that is closed once that may have
	// changed. It answers from memory. Clients are told only of real changes.
	Tools() (tools []*mcp.Tool, changed <-chan struct{})
	// Call makes one call. The context ends if the client cancels it. An error's text is shown to the
	// client, as a result with isError.
	Call(ctx context.Context, call *Call) (*mcp.CallToolResult, error)
}

// An Identity is who is behind a request.
type Identity struct {
	// Principal names the credential. Only the one that was asked a question can answer it.
	Principal string
	// Caller is a JSON object, or empty.
	Caller string
}

// A Call is one request for a tool.
type Call struct {
	Identity
	Tool      string
	Arguments json.RawMessage
	// Run names the run token or the session. It is empty with neither, and the backend then counts by
	// caller over a window. A client chooses its run tokens, so keep runs apart by Identity too.
	Run string
	// Extra has the HTTP request's headers and token. It is nil on stdio.
	Extra *mcp.RequestExtra
	// Ask waits for the person, and returns nil for a yes. Otherwise it is ErrDeclined, ErrCannotAsk,
	// ErrExpired or a failure. On the 2026 revision the wait spans two requests, which the backend does not
	// see. Ask one question at a time, and hold no lock meanwhile.
	Ask func(Question) error
	// Progress is nil unless the client wants it. It is for use until Call returns.
	Progress func(progress, total float64, message string)
}

// Text is a result with one text.
func Text(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// Failure is a result that says why a call failed, which a model gets to read.
func Failure(message string) *mcp.CallToolResult {
	result := Text(message)
	result.IsError = true
	return result
}
