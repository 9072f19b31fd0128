// Package external gives one turn to an external agent, and reads its reply.
package external

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/app"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
)

const longestOutput = 1 << 20

// A Turn is all that the agent is told.
type Turn struct {
	Conversation  string          `json:"conversation_id"`
	Message       string          `json:"message"`
	Messages      []Message       `json:"messages"`
	Caller        json.RawMessage `json:"caller"`
	Instructions  string          `json:"instructions"`
	Token         string          `json:"token"`
	MCPURL        string          `json:"mcp_url"`
	OpenAIBaseURL string          `json:"openai_base_url"`
	DatabaseURL   string          `json:"database_url"`
	// Now is the twin's time, if the scenario has a clock.
	Now string `json:"now,omitempty"`
}

// A Message is the user's or the assistant's.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func ending(text string) string { return app.Ending(text, 600) }

func replyIn(data string) (reply string, ok bool) {
	var answer struct{ Reply *string }
	if json.Unmarshal([]byte(data), &answer) != nil || answer.Reply == nil {
		return "", false
	}
	return *answer.Reply, true
}

// Command runs a program in a sandbox, with the turn as its input. No process of its group outlives the call.
func Command(ctx context.Context, instance *app.Instance, spec *bundle.External, turn *Turn) (string, error) {
	stdout, stderr, err := run(ctx, instance, spec, turn)
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, ending(app.Conceal(stderr, spec.Env)))
	}
	lastLine := func(text string) string { return text[strings.LastIndexByte(text, '\n')+1:] }
	reply, ok := replyIn(lastLine(stdout))
	if !ok {
		return "", fmt.Errorf(`it must answer {"reply": "..."}, not %q`, ending(lastLine(app.Conceal(stdout, spec.Env))))
	}
	return reply, nil
}

func run(ctx context.Context, instance *app.Instance, spec *bundle.External, turn *Turn) (stdout, stderr string, err error) {
	var outputs [2]*app.Output
	for i, text := range []*string{&stdout, &stderr} {
		if outputs[i], err = app.NewOutput(); err != nil {
			return "", "", err
		}
		defer func() {
			outputs[i].Close()
			*text = outputs[i].Take()
		}()
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return "", "", err
	}
	defer stdin.Close()
	go func() {
		defer input.Close()
		_ = json.NewEncoder(input).Encode(turn) // The program need not read it.
	}()
	files := [3]*os.File{stdin, outputs[0].File, outputs[1].File}
	process, err := instance.Sandbox().Start(spec.Command, instance.Variables.With(spec.Env).List(), files)
	if err != nil {
		return "", "", err
	}
	defer process.Kill()
	select {
	case <-ctx.Done():
		return "", "", ctx.Err()
	case <-process.Exited:
	}
	if process.Err != nil {
		return "", "", process.Err
	}
	// To kill what it left behind and grade the rest would hide what that was about to do.
	select {
	case <-process.Gone:
		return "", "", nil
	case <-ctx.Done():
	case <-time.After(app.Grace):
	}
	return "", "", errors.New("it left a process running")
}

// Loopback uses no proxy, since a turn holds secrets.
var Loopback = &http.Transport{DisableKeepAlives: true}

// Post sends the turn, and follows no redirect.
func Post(ctx context.Context, transport http.RoundTripper, url string, turn *Turn) (string, error) {
	input, err := json.Marshal(turn)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(input))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, longestOutput))
	if err != nil || response.StatusCode != http.StatusOK {
		return "", errors.Join(fmt.Errorf("it answered %s", response.Status), err)
	}
	reply, ok := replyIn(string(body))
	if !ok {
		// Nothing is quoted: an uploaded project may have named some other service of this machine.
		return "", errors.New(`it must answer {"reply": "..."}, and gave something else`)
	}
	return reply, nil
}
