package upstream

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/exact"
	"github.com/shipyard-dev/shipyard/pkg/outbound"
)

const (
	firstStateless = "2026-07-28"
	// drainLimit is how long a stream may stay open after its result, for its connection to be kept.
	drainLimit = 50 * time.Millisecond
)

var (
	errTurnedAway = errors.New("it turned the call away")
	errTooLarge   = fmt.Errorf("its answer is larger than the limit of %d MiB", outbound.MaxResponse>>20)
)

// An exchange is one tools/call in a session that the SDK opened. The SDK's own call cannot tell whether
// a request left, and delivers progress apart from the result, so that the last of it is lost.
type exchange struct {
	*Client
	session   *mcp.ClientSession
	id        string
	progress  Progress
	connected atomic.Bool
}

type object = map[string]any

// A message is any that an upstream sends.
type message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result *mcp.CallToolResult
	Error  *jsonrpc.Error
}

func (x *exchange) request(ctx context.Context, body object) (*http.Request, error) {
	body["jsonrpc"] = "2.0"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, x.url, strings.NewReader(exact.String(body)))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {x.session.InitializeResult().ProtocolVersion},
	}
	if id := x.session.ID(); id != "" {
		request.Header.Set("Mcp-Session-Id", id)
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	for name, value := range x.headers {
		request.Header.Set(name, value)
	}
	return request, nil
}

// tell sends a message that has no answer, as well as it can.
func (x *exchange) tell(body object) {
	ctx, cancel := context.WithTimeout(context.Background(), listLimit)
	defer cancel()
	if request, err := x.request(ctx, body); err == nil {
		if response, err := transport.RoundTrip(request); err == nil {
			_ = response.Body.Close()
		}
	}
}

func (x *exchange) call(ctx context.Context, tool *Tool, arguments string) (*mcp.CallToolResult, error) {
	meta, revision := object{}, x.session.InitializeResult().ProtocolVersion
	if revision >= firstStateless {
		meta = object{mcp.MetaKeyProtocolVersion: revision, mcp.MetaKeyClientInfo: self, mcp.MetaKeyClientCapabilities: object{}}
	} else {
		// In a session, a closed connection does not cancel.
		defer context.AfterFunc(ctx, func() { x.tell(object{"method": "notifications/cancelled", "params": object{"requestId": x.id}}) })()
	}
	if x.progress != nil {
		meta["progressToken"] = x.id
	}
	ctx, hangUp := context.WithCancel(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.connected.Store(true) }}))
	defer hangUp()
	request, err := x.request(ctx, object{"id": x.id, "method": "tools/call", "params": object{"name": tool.name, "arguments": json.RawMessage(arguments), "_meta": meta}})
	if err != nil {
		return nil, err
	}
	if revision >= firstStateless {
		tool.mirror(request.Header, arguments)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() {
		defer time.AfterFunc(drainLimit, hangUp).Stop()
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
	}()
	status := response.StatusCode
	if status >= http.StatusInternalServerError && status != http.StatusNotImplemented && status != http.StatusServiceUnavailable {
		return nil, fmt.Errorf("it answered with status %d", status)
	}
	result, err := x.read(response)
	if result == nil && status >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%w with status %d", errTurnedAway, status)
	}
	if result == nil && err == nil {
		err = errors.New("its answer ended without a result")
	}
	return result, err
}

func (x *exchange) read(response *http.Response) (*mcp.CallToolResult, error) {
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		data, err := io.ReadAll(io.LimitReader(response.Body, outbound.MaxResponse+1))
		if err != nil {
			return nil, err
		}
		return x.receive(data, response.StatusCode)
	}
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(make([]byte, 1024), outbound.MaxResponse)
	var data []byte
	for lines.Scan() {
		if more, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			data = append(append(data, more...), '\n')
		}
		if len(lines.Bytes()) == 0 && len(bytes.TrimSpace(data)) > 0 || len(data) > outbound.MaxResponse {
			if result, err := x.receive(data, response.StatusCode); result != nil || err != nil {
				return result, err
			}
			data = data[:0]
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, errTooLarge
	}
	return nil, lines.Err()
}

// receive returns nothing for a message that is not the call's answer.
func (x *exchange) receive(data []byte, status int) (*mcp.CallToolResult, error) {
	if len(data) > outbound.MaxResponse {
		return nil, errTooLarge
	}
	var m message
	if err := json.Unmarshal([]byte(x.masker.JSON(string(data))), &m); err != nil {
		return nil, fmt.Errorf("its answer is not MCP: %w", err)
	}
	switch {
	case m.Method == "notifications/progress" && x.progress != nil:
		var p mcp.ProgressNotificationParams
		if json.Unmarshal(m.Params, &p) == nil {
			x.progress(p.Progress, p.Total, p.Message)
		}
	case m.Method == "ping" && m.ID != nil:
		x.tell(object{"id": m.ID, "result": object{}})
	case m.Method != "" && m.ID != nil:
		x.tell(object{"id": m.ID, "error": jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "a proxy passes no requests on"}})
	case m.Error != nil && (status == http.StatusOK || m.Error.Code == jsonrpc.CodeInvalidParams):
		// The 2026 revision gives a refusal of the arguments status 400.
		return failure(m.Error.Message), nil
	case m.Result == nil:
	case m.Result.NeedsInput():
		return failure("The upstream wants more input from the client, which a proxy does not pass on."), nil
	default:
		delete(m.Result.Meta, mcp.MetaKeyServerInfo)
		return &mcp.CallToolResult{Meta: m.Result.Meta, Content: m.Result.Content, StructuredContent: m.Result.StructuredContent, IsError: m.Result.IsError}, nil
	}
	return nil, nil
}

func failure(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: true}
}
