package mcpserve

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/segmentio/encoding/json"

	"github.com/shipyard-dev/shipyard/pkg/exact"
)

const largestPlain = 16 << 10

// plainID matches the request ids that need no decoding to be sent back.
var plainID = regexp.MustCompile(`^(0|[1-9]\d{0,14}|"[\w.:-]*")$`)

// A plainCall is a tools/call of the 2026 revision with nothing more: no progress, and no answer to a question.
type plainCall struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
		Meta      struct {
			Revision string                  `json:"io.modelcontextprotocol/protocolVersion"`
			Client   *mcp.Implementation     `json:"io.modelcontextprotocol/clientInfo"`
			Can      *mcp.ClientCapabilities `json:"io.modelcontextprotocol/clientCapabilities"`
		} `json:"_meta"`
	} `json:"params"`
}

// Handler is the package's Handler, with a short way for plain calls. For each of those the SDK would open
// a session and parse the body several times, which costs more than a SQL tool does. The short way refuses
// nothing: whatever is not plainly right goes to the SDK.
func (s *Server) Handler(limits Limits) http.Handler {
	sdk := Handler(s.Server, limits)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if call := s.readPlain(r); call != nil {
			s.answerPlain(w, r, call)
		} else {
			sdk.ServeHTTP(w, r)
		}
	})
}

// readPlain returns nil for any other request, whose body can then still be read.
func (s *Server) readPlain(r *http.Request) *plainCall {
	only := func(name string) string {
		if values := r.Header[name]; len(values) == 1 {
			return values[0]
		}
		return ""
	}
	tool := only("Mcp-Name")
	if r.Method != http.MethodPost || only("Mcp-Protocol-Version") != firstStateless || only("Mcp-Method") != "tools/call" ||
		only("Content-Type") != "application/json" || only("Accept") != "application/json, text/event-stream" || r.Header["Last-Event-Id"] != nil ||
		r.ContentLength <= 0 || r.ContentLength > largestPlain || !(*s.own.plain.Load())[tool] {
		return nil
	}
	body, call := make([]byte, r.ContentLength), &plainCall{}
	n, err := io.ReadFull(r.Body, body)
	if err == nil {
		rest, err := json.Parse(body, call, json.DisallowUnknownFields|json.DontMatchCaseInsensitiveStructFields|json.DontCopyRawMessage)
		if params := &call.Params; err == nil && len(rest) == 0 && call.Version == "2.0" && plainID.Match(call.ID) && call.Method == "tools/call" &&
			params.Name == tool && params.Meta.Revision == firstStateless && params.Meta.Can != nil {
			return call
		}
	}
	r.Body = io.NopCloser(bytes.NewReader(body[:n]))
	return nil
}

func (s *Server) answerPlain(w http.ResponseWriter, r *http.Request, call *plainCall) {
	out := awaitAnswer(w)
	defer out.close()
	result, err := s.own.handle(r.Context(), &mcp.CallToolRequest{
		Params: &mcp.CallToolParamsRaw{
			Name: call.Params.Name, Arguments: call.Params.Arguments,
			Meta: mcp.Meta{mcp.MetaKeyProtocolVersion: firstStateless, mcp.MetaKeyClientCapabilities: call.Params.Meta.Can},
		},
		Extra: &mcp.RequestExtra{Header: r.Header, TokenInfo: auth.TokenInfoFromContext(r.Context())},
	})
	var answer []byte
	if err == nil {
		answer, err = s.spell(call.ID, result)
	}
	if err != nil {
		answer = fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":%s}`, call.ID, exact.String(jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}))
	}
	out.answer(answer)
}

func (s *Server) spell(id json.RawMessage, result *mcp.CallToolResult) ([]byte, error) {
	type fields mcp.CallToolResult
	typed := struct {
		fields
		Type string `json:"resultType"`
	}{fields(*result), "complete"}
	if result.InputRequests != nil {
		typed.Type = "input_required"
	} else if result.Content == nil {
		typed.Content = []mcp.Content{}
	}
	typed.Meta = mcp.Meta{mcp.MetaKeyServerInfo: s.self}
	maps.Copy(typed.Meta, result.Meta)
	answer := append(append(make([]byte, 0, 1024), `{"jsonrpc":"2.0","id":`...), id...)
	answer, err := json.Append(append(answer, `,"result":`...), &typed, 0)
	return append(answer, '}'), err
}
