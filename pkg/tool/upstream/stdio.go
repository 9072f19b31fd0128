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
	"strconv"
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

var errEnded = errors.New("its process has ended")

// A Pipe carries a Client's requests to a server on stdio, as if it spoke HTTP. Both then share one client.
type Pipe struct {
	requests io.WriteCloser
	// Ended is closed when the server can answer no more.
	Ended chan struct{}

	writing sync.Mutex
	mu      sync.Mutex
	sent    int
	// waiting is by the pipe's own ids, since each of a client's sessions counts from 1.
	waiting map[string]*asked
}

type asked struct {
	id     json.RawMessage
	answer chan envelope
}

// An envelope is a message whose parts stay as they were spelt.
type envelope map[string]json.RawMessage

// Stdio takes the server's standard input and output, and closes both when the output ends.
func Stdio(requests io.WriteCloser, answers io.ReadCloser) *Pipe {
	p := &Pipe{requests: requests, Ended: make(chan struct{}), waiting: map[string]*asked{}}
	go func() {
		defer close(p.Ended)
		defer requests.Close()
		defer answers.Close()
		lines := bufio.NewScanner(answers)
		for lines.Buffer(nil, outbound.MaxResponse); lines.Scan(); {
			var message envelope
			if json.Unmarshal(lines.Bytes(), &message) == nil && message["id"] != nil {
				p.hear(message)
			}
		}
	}()
	return p
}

// hear hands an answer to whoever waits for it. Of the server's own requests, only ping is served.
func (p *Pipe) hear(message envelope) {
	if method := string(message["method"]); method != "" {
		answer := envelope{"jsonrpc": message["jsonrpc"], "id": message["id"], "result": []byte("{}")}
		if method != `"ping"` {
			delete(answer, "result")
			answer["error"] = []byte(`{"code":-32601,"message":"method not found"}`)
		}
		go func() { _ = p.write(answer) }() // A server that is not reading must not stop its answers from being read.
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if request := p.waiting[string(message["id"])]; request != nil {
		delete(p.waiting, string(message["id"]))
		message["id"] = request.id
		request.answer <- message
	}
}

func (p *Pipe) write(message envelope) error {
	line, err := json.Marshal(message)
	if err == nil {
		p.writing.Lock()
		defer p.writing.Unlock()
		_, err = p.requests.Write(append(line, '\n'))
	}
	return err
}

func (p *Pipe) ask(ctx context.Context, message envelope) (envelope, error) {
	request := &asked{message["id"], make(chan envelope, 1)}
	p.mu.Lock()
	p.sent++
	id := strconv.Itoa(p.sent)
	p.waiting[id], message["id"] = request, []byte(id)
	p.mu.Unlock()
	go func() {
		if p.write(message) != nil {
			_ = p.requests.Close() // The server then ends, if it has not.
		}
	}()
	select {
	case answer := <-request.answer:
		return answer, nil
	case <-p.Ended:
		if len(request.answer) > 0 {
			return <-request.answer, nil
		}
		return nil, errEnded
	case <-ctx.Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waiting, id)
		return nil, ctx.Err()
	}
}

// Await returns once the server answers, which may take longer than a listing is given.
func (p *Pipe) Await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	_, err := p.ask(ctx, envelope{"jsonrpc": []byte(`"2.0"`), "id": []byte("0"), "method": []byte(`"ping"`)})
	return err
}

// RoundTrip implements http.RoundTripper.
func (p *Pipe) RoundTrip(request *http.Request) (*http.Response, error) {
	response := &http.Response{
		StatusCode: http.StatusAccepted, Body: http.NoBody, Request: request,
		Header: http.Header{"Content-Type": {"application/json"}, "Mcp-Session-Id": {"stdio"}},
	}
	if request.Method != http.MethodPost {
		return response, nil
	}
	defer request.Body.Close()
	var message envelope
	if err := json.NewDecoder(request.Body).Decode(&message); err != nil {
		return nil, fmt.Errorf("read the request: %w", err)
	}
	select {
	case <-p.Ended:
		return nil, errEnded
	default:
	}
	if trace := httptrace.ContextClientTrace(request.Context()); trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{}) // From here on, the call may have been made.
	}
	if message["id"] == nil {
		return response, p.write(message)
	}
	answer, err := p.ask(request.Context(), message)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(answer)
	response.StatusCode, response.Body = http.StatusOK, io.NopCloser(bytes.NewReader(body))
	return response, err
}
