package peers

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const (
	with2025, with2026 = "2025-11-25", "2026-07-28"
	callers            = 16
	accounts           = 1000
	clientInfo         = `{"name":"benchmark","version":"1"}`
)

// A client writes MCP by hand, so that it takes little of the cores that it shares with the server.
type client struct {
	url, revision, session string
	// token is a bundle's if it is empty, and run is a run token.
	token, run string
	conn       net.Conn
	wire       *bufio.ReadWriter
	ids        int
}

func connect(url, revision string) (*client, error) {
	c := &client{url: url, revision: revision}
	return c, c.begin()
}

func (c *client) begin() error {
	if c.revision == with2026 {
		return nil
	}
	_, err := c.ask("initialize", "", `"protocolVersion":"`+c.revision+`","capabilities":{},"clientInfo":`+clientInfo)
	if err == nil {
		_, err = c.post("notifications/initialized", "", `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	return err
}

// roundTrip stays on the caller's goroutine, where an http.Transport would pass through two more.
func (c *client) roundTrip(request *http.Request) (_ *http.Response, err error) {
	if c.conn == nil {
		if c.conn, err = net.Dial("tcp", request.Host); err != nil {
			return nil, err
		}
		c.wire = bufio.NewReadWriter(bufio.NewReader(c.conn), bufio.NewWriter(c.conn))
	}
	if err := errors.Join(request.Write(c.wire), c.wire.Flush()); err != nil {
		return nil, err
	}
	return http.ReadResponse(c.wire.Reader, request)
}

// hangUp comes before any pause, since servers close idle connections.
func (c *client) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

func (c *client) post(method, tool, body string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodPost, c.url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + cmp.Or(c.token, harness.BundleToken)}, "Content-Type": {"application/json"},
		"Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {c.revision},
	}
	if c.run != "" {
		request.Header.Set("Shipyard-Run", c.run)
	}
	if c.session != "" {
		request.Header.Set("Mcp-Session-Id", c.session)
	}
	if c.revision == with2026 {
		if request.Header.Set("Mcp-Method", method); tool != "" {
			request.Header.Set("Mcp-Name", tool)
		}
	}
	response, err := c.roundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if method == "initialize" {
		c.session = response.Header.Get("Mcp-Session-Id")
	}
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s gave status %d: %s", method, response.StatusCode, answer)
	}
	return answer, err
}

// ask takes the members of params, as JSON.
func (c *client) ask(method, tool string, params ...string) ([]byte, error) {
	if c.ids++; c.revision == with2026 {
		params = append(params, `"_meta":{"io.modelcontextprotocol/protocolVersion":"`+with2026+
			`","io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":`+clientInfo+`}`)
	}
	return c.post(
		method,
		tool,
		fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, c.ids, method, strings.Join(params, ",")),
	)
}

// call fails unless the answer has the wanted text.
func (c *client) call(tool, account string, limit int, want string) error {
	answer, err := c.ask("tools/call", tool, fmt.Sprintf(`"name":%q,"arguments":{"account":%q,"limit":%d}`, tool, account, limit))
	if err == nil && !bytes.Contains(answer, []byte(want)) {
		err = fmt.Errorf("%s gave no %q: %s", tool, want, answer)
	}
	return err
}

// load has every client call without a pause. Each answer must hold the last row of the account asked for.
func load(clients []*client, tool string, lasting time.Duration) (calls int64, took time.Duration, err error) {
	var count atomic.Int64
	var all sync.WaitGroup
	failures, began := make([]error, len(clients)), time.Now()
	for i, c := range clients {
		all.Go(func() {
			defer c.hangUp()
			for failures[i] == nil && time.Since(began) < lasting {
				account := fmt.Sprint("A-", count.Add(1)%accounts)
				failures[i] = c.call(tool, account, 5, "5 of "+account+`\"`)
			}
		})
	}
	all.Wait()
	return count.Load(), time.Since(began), errors.Join(failures...)
}
