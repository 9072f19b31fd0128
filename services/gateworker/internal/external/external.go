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
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	longestOutput  = 1 << 20
	shortestSecret = 4
	// Grace is how long work that outlives a reply may take to end.
	Grace = 10 * time.Second
)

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
}

// A Message is the user's or the assistant's.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// A tail keeps the end of what is written to it.
type tail struct{ kept []byte }

func (t *tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-longestOutput):]
	return len(data), nil
}

func ending(data []byte) string {
	return strings.ToValidUTF8(string(bytes.TrimSpace(data[max(0, len(data)-600):])), "")
}

func notReply(data []byte) error {
	return fmt.Errorf(`it must answer {"reply": "..."}, not %q`, ending(data))
}

func replyIn(data []byte) (string, error) {
	var answer struct{ Reply *string }
	if json.Unmarshal(data, &answer) != nil || answer.Reply == nil {
		return "", notReply(data)
	}
	return *answer.Reply, nil
}

// Command runs a program with the turn as its input. No process of its group outlives the call.
func Command(ctx context.Context, dir string, command, variables []string, turn *Turn) (string, error) {
	input, err := json.Marshal(turn)
	if err != nil {
		return "", err
	}
	var stdout, stderr tail
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, bytes.NewReader(append(input, '\n')), &stdout, &stderr
	for _, name := range variables {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(
		cmd.Env,
		"OPENAI_BASE_URL="+turn.OpenAIBaseURL,
		"OPENAI_API_KEY="+turn.Token,
		"DATABASE_URL="+turn.DatabaseURL,
	)
	signal := func(s syscall.Signal) error { return syscall.Kill(-cmd.Process.Pid, s) }
	cmd.SysProcAttr, cmd.WaitDelay, cmd.Cancel = &syscall.SysProcAttr{Setpgid: true}, Grace,
		func() error { return signal(syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return "", err
	}
	defer func() { _ = cmd.Cancel() }() // The group is usually gone.
	if err := cmd.Wait(); err != nil {
		return "", fmt.Errorf("%w: %s", err, ending(conceal(stderr.kept, variables)))
	}
	// To kill what it left behind and grade the rest would hide what that was about to do.
	for deadline := time.Now().Add(Grace); signal(0) == nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) || ctx.Err() != nil {
			return "", errors.New("it left a process running")
		}
	}
	output := bytes.TrimSpace(stdout.kept)
	reply, err := replyIn(output[bytes.LastIndexByte(output, '\n')+1:])
	if err != nil {
		output = conceal(output, variables)
		return "", notReply(output[bytes.LastIndexByte(output, '\n')+1:])
	}
	return reply, nil
}

// conceal keeps the variables' values out of output that a report will quote.
func conceal(output []byte, variables []string) []byte {
	longestFirst := func(a, b string) int { return len(os.Getenv(b)) - len(os.Getenv(a)) }
	for _, name := range slices.SortedFunc(slices.Values(variables), longestFirst) {
		if value := os.Getenv(name); len(value) >= shortestSecret {
			output = bytes.ReplaceAll(output, []byte(value), []byte("${"+name+"}"))
		}
	}
	return output
}

// client uses no proxy and follows no redirect, since a turn holds secrets.
var client = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// URL posts the turn.
func URL(ctx context.Context, url string, turn *Turn) (string, error) {
	input, err := json.Marshal(turn)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(input))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, longestOutput))
	if err != nil || response.StatusCode != http.StatusOK {
		return "", errors.Join(fmt.Errorf("it answered %s", response.Status), err)
	}
	reply, err := replyIn(body)
	if err != nil {
		// Nothing is quoted: an uploaded project may have named some other service of this machine.
		return "", errors.New(`it must answer {"reply": "..."}, and gave something else`)
	}
	return reply, nil
}
