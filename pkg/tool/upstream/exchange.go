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

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

const (
	firstStateless = "2026-07-28"
	// drainLimit is how long a stream may stay open after its result, for its connection to be kept.
	drainLimit = 50 * time.Millisecond
)

var (
	errTurnedAway  = errors.New("it turned the call away")
	errSessionLost = fmt.Errorf("%w, having lost the session", errTurnedAway)
	errTooLarge    = fmt.Errorf("its answer is larger than the limit of %d MiB", outbound.MaxResponse>>20)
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

// An outgoing message is a request, a notice or an answer.
type outgoing struct {
	Version string         `json:"jsonrpc"`
	ID      any            `json:"id,omitempty"`
	Method  string         `json:"method,omitempty"`
	Params  any            `json:"params,omitempty"`
	Result  any            `json:"result,omitempty"`
	Error   *jsonrpc.Error `json:"error,omitempty"`
}

type callParams struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	Meta      struct {
		Revision string              `json:"io.modelcontextprotocol/protocolVersion,omitempty"`
		Client   *mcp.Implementation `json:"io.modelcontextprotocol/clientInfo,omitempty"`
		Can      *struct{}           `json:"io.modelcontextprotocol/clientCapabilities,omitempty"`
		Progress string              `json:"progressToken,omitempty"`
	} `json:"_meta"`
}

// A message is any that an upstream sends.
type message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result *mcp.CallToolResult
	Error  *jsonrpc.Error
}

func (x *exchange) request(ctx context.Context, body outgoing) (*http.Request, error) {
	body.Version = "2.0"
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
func (x *exchange) tell(body outgoing) {
	ctx, cancel := context.WithTimeout(context.Background(), listLimit)
	defer cancel()
	if request, err := x.request(ctx, body); err == nil {
		if response, err := x.Transport.RoundTrip(request); err == nil {
			_ = response.Body.Close()
		}
	}
}

func (x *exchange) call(ctx context.Context, tool *Tool, arguments string) (*mcp.CallToolResult, error) {
	params, revision := &callParams{Name: tool.name, Arguments: json.RawMessage(arguments)},
		x.session.InitializeResult().ProtocolVersion
	if revision >= firstStateless {
		params.Meta.Revision, params.Meta.Client, params.Meta.Can = revision, self, &struct{}{}
	} else {
		// In a session, a closed connection does not cancel.
		defer context.AfterFunc(
			ctx,
			func() { x.tell(outgoing{Method: "notifications/cancelled", Params: object{"requestId": x.id}}) },
		)()
	}
	if x.progress != nil {
		params.Meta.Progress = x.id
	}
	ctx, hangUp := context.WithCancel(
		httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.connected.Store(true) }}),
	)
	defer hangUp()
	request, err := x.request(ctx, outgoing{ID: x.id, Method: "tools/call", Params: params})
	if err != nil {
		return nil, err
	}
	if revision >= firstStateless {
		tool.mirror(request.Header, arguments)
	}
	response, err := x.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() {
		defer time.AfterFunc(drainLimit, hangUp).Stop()
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
	}()
	status := response.StatusCode
	if outbound.LeavesDoubt(status) {
		return nil, fmt.Errorf("it answered with status %d", status)
	}
	if status == http.StatusNotFound && x.session.ID() != "" {
		return nil, errSessionLost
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
	data = []byte(x.masker.JSON(string(data)))
	if result := textResult(data); result != nil {
		return result, nil
	}
	var m message
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, fmt.Errorf("its answer is not MCP: %w", err)
	}
	switch {
	case m.Method == "notifications/progress" && x.progress != nil:
		var p mcp.ProgressNotificationParams
		if json.Unmarshal(m.Params, &p) == nil {
			x.progress(p.Progress, p.Total, p.Message)
		}
	case m.Method == "ping" && m.ID != nil:
		x.tell(outgoing{ID: m.ID, Result: object{}})
	case m.Method != "" && m.ID != nil:
		x.tell(outgoing{ID: m.ID, Error: &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "a proxy passes no requests on"}})
	case m.Error != nil && (status == http.StatusOK || m.Error.Code == jsonrpc.CodeInvalidParams):
		// The 2026 revision gives a refusal of the arguments status 400.
		return failure(m.Error.Message), nil
	case m.Result == nil:
	case m.Result.NeedsInput():
		return failure("The upstream wants more input from the client, which a proxy does not pass on."), nil
	default:
		delete(m.Result.Meta, mcp.MetaKeyServerInfo)
		return &mcp.CallToolResult{
			Meta:              m.Result.Meta,
			Content:           m.Result.Content,
			StructuredContent: m.Result.StructuredContent,
			IsError:           m.Result.IsError,
		}, nil
	}
	return nil, nil
}

func failure(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: true}
}
