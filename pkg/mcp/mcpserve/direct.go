package mcpserve

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/segmentio/encoding/json"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

const largestPlain = 16 << 10

// isPlainID reports whether a request's id, which is valid JSON, is spelt as the SDK would send it back.
func isPlainID(id []byte) bool {
	const digits, longestExact = "0123456789", 15
	if text, quoted := bytes.CutPrefix(id, []byte(`"`)); quoted {
		return string(bytes.TrimLeft(text, digits+"_.:-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")) == `"`
	}
	return len(id) > 0 && len(id) <= longestExact && len(bytes.TrimLeft(id, digits)) == 0
}

// A plainCall is a tools/call with nothing more: no progress, and no answer to a question.
type plainCall struct {
	// session is nil in the 2026 revision.
	session *mcp.ServerSession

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
		if r.Method == http.MethodDelete {
			s.own.vouchers.Delete(r.Header.Get(sessionHeader))
		}
		if call := s.readPlain(r, limits); call != nil {
			s.answerPlain(w, r, call)
		} else {
			sdk.ServeHTTP(w, r)
		}
	})
}

// readPlain returns nil for any other request, whose body can then still be read.
func (s *Server) readPlain(r *http.Request, limits Limits) *plainCall {
	only := func(name string) string {
		if values := r.Header[name]; len(values) == 1 {
			return values[0]
		}
		return ""
	}
	if r.Method != http.MethodPost || only("Content-Type") != "application/json" ||
		only("Accept") != "application/json, text/event-stream" ||
		r.Header["Last-Event-Id"] != nil || r.ContentLength <= 0 || r.ContentLength > largestPlain {
		return nil
	}
	call, revision := &plainCall{}, only("Mcp-Protocol-Version")
	if revision < firstStateless && s.own.Brief != nil {
		call.session = s.own.vouched(r, only(sessionHeader), revision, limits.SessionIdle)
	}
	if call.session == nil && (revision != firstStateless || only("Mcp-Method") != "tools/call") {
		return nil
	}
	body := make([]byte, r.ContentLength)
	n, err := io.ReadFull(r.Body, body)
	if err == nil {
		rest, err := json.Parse(
			body,
			call,
			json.DisallowUnknownFields|json.DontMatchCaseInsensitiveStructFields|json.DontCopyRawMessage,
		)
		tool, meta := call.Params.Name, call.Params.Meta
		fits := tool == only("Mcp-Name") && meta.Revision == firstStateless && meta.Can != nil
		if call.session != nil {
			fits = meta.Revision == "" && meta.Can == nil && s.own.Brief(tool)
		}
		if err == nil && len(rest) == 0 && call.Version == "2.0" && isPlainID(call.ID) && call.Method == "tools/call" &&
			fits && (*s.own.plain.Load())[tool] {
			return call
		}
	}
	r.Body = io.NopCloser(bytes.NewReader(body[:n]))
	return nil
}

func (s *Server) answerPlain(w http.ResponseWriter, r *http.Request, call *plainCall) {
	out := awaitAnswer(w)
	defer out.close()
	request := &mcp.CallToolRequest{
		Session: call.session, Params: &mcp.CallToolParamsRaw{Name: call.Params.Name, Arguments: call.Params.Arguments},
		Extra: &mcp.RequestExtra{Header: r.Header, TokenInfo: auth.TokenInfoFromContext(r.Context())},
	}
	ctx := r.Context()
	if call.session == nil {
		request.Params.Meta = mcp.Meta{
			mcp.MetaKeyProtocolVersion:    firstStateless,
			mcp.MetaKeyClientCapabilities: call.Params.Meta.Can,
		}
	} else {
		var done func()
		ctx, done = s.own.untilCancelled(ctx, call.session, string(call.ID))
		defer done()
	}
	result, err := s.own.handle(ctx, request)
	if call.session != nil && ctx.Err() != nil {
		out.withhold()
		return
	}
	buffer := buffers.Get().(*[largestPlain]byte)
	defer buffers.Put(buffer)
	var answer []byte
	if err == nil {
		answer, err = s.spell(buffer[:0], call, result)
	}
	if err != nil {
		answer = fmt.Appendf(
			nil,
			`{"jsonrpc":"2.0","id":%s,"error":%s}`,
			call.ID,
			exact.String(jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}),
		)
	}
	out.answer(answer)
}

var buffers = sync.Pool{New: func() any { return new([largestPlain]byte) }}

func (s *Server) spell(answer []byte, call *plainCall, result *mcp.CallToolResult) ([]byte, error) {
	type fields mcp.CallToolResult
	typed := struct {
		fields
		// Meta takes the place of the result's own, so that the usual one is encoded once.
		Meta any    `json:"_meta,omitempty"`
		Type string `json:"resultType,omitempty"`
	}{fields: fields(*result)}
	if result.InputRequests == nil && result.Content == nil {
		typed.Content = []mcp.Content{}
	}
	if typed.fields.Meta = nil; len(result.Meta) > 0 {
		typed.Meta = result.Meta
	}
	if call.session == nil {
		typed.Meta, typed.Type = s.meta, "complete"
		if len(result.Meta) > 0 {
			meta := mcp.Meta{mcp.MetaKeyServerInfo: s.self}
			maps.Copy(meta, result.Meta)
			typed.Meta = meta
		}
		if result.InputRequests != nil {
			typed.Type = "input_required"
		}
	}
	answer = append(append(answer, `{"jsonrpc":"2.0","id":`...), call.ID...)
	answer, err := json.Append(append(answer, `,"result":`...), &typed, 0)
	return append(answer, '}'), err
}
