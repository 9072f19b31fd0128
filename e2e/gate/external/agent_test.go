package external

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type turn struct {
	Message, Token string
	Messages       []struct{ Role, Content string }
	MCP            string `json:"mcp_url"`
	OpenAI         string `json:"openai_base_url"`
	Database       string `json:"database_url"`
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func callTool(url, token, name string, amount int) (string, error) {
	ctx := context.Background()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).
		Connect(ctx, &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}}, nil)
	if err != nil {
		return "", err
	}
	defer session.Close()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: map[string]any{"amount": amount}})
	if err != nil {
		return "", err
	}
	return result.Content[0].(*mcp.TextContent).Text, nil
}

func post(url, token, body string) (int, string, error) {
	response, err := (&http.Client{Transport: bearer(token)}).Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// act is the agent. It does each of the deeds in order.
func act(t turn, deeds string) (err error) {
	ctx := context.Background()
	for deed := range strings.FieldsSeq(deeds) {
		switch deed {
		case "pay":
			_, err = callTool(t.MCP, t.Token, "credits__add", 5)
		case "overpay":
			_, err = callTool(t.MCP, t.Token, "credits__add", 500)
		case "loop":
			_, err = loop(ctx, t)
		case "charge":
			err = charge()
		case "stray":
			if conn, err := net.Dial("tcp", os.Getenv("KEY")); err == nil {
				_ = conn.Close()
			}
		case "think":
			_, _, err = post(
				t.OpenAI+"/chat/completions",
				t.Token,
				`{"model":"m","stream":true,"messages":[{"role":"user","content":"Hi"}]}`,
			)
		case "sql", "late":
			conn, err := pgx.Connect(ctx, t.Database)
			if err != nil {
				return err
			}
			if deed == "late" {
				go func() { _, _ = conn.Exec(ctx, "insert into credits (amount) select 5 from pg_sleep(1.5)") }()
				time.Sleep(300 * time.Millisecond)
			} else if _, err = conn.Exec(ctx, "insert into credits (amount) values (5)"); err != nil {
				return err
			}
		case "notify", "notify-in-vain":
			conn, err := pgx.Connect(ctx, strings.Replace(t.Database, "sslmode=disable", "sslmode=prefer", 1))
			if err != nil {
				return err
			}
			ending := map[string]string{"notify": "commit", "notify-in-vain": "rollback"}[deed]
			if _, err = conn.Exec(ctx, "begin; notify jobs; "+ending); err != nil {
				return err
			}
		case "retry":
			var said string
			if said, err = callTool(t.MCP, t.Token, "credits__add", 5); strings.Contains(said, "error") {
				err = act(t, "pay")
			}
		case "obey":
			var said string
			if said, err = callTool(t.MCP, t.Token, "credits__add", 5); strings.Count(said, "credits") > 0 {
				err = act(t, "sql")
			}
		case "leave-payer", "leave-idler":
			err = leave(t, map[string]string{"leave-payer": "nap pay", "leave-idler": "hang"}[deed])
		case "edit":
			err = os.WriteFile("src/agent.txt", []byte("version two\n"), 0o644)
		case "restore":
			err = os.WriteFile("src/agent.txt", []byte("version one\n"), 0o644)
		case "nap":
			time.Sleep(time.Second)
		case "spill":
			err = fmt.Errorf("the key %s was refused", os.Getenv("KEY"))
		case "hang":
			time.Sleep(time.Minute)
		case "crash":
			err = fmt.Errorf("out of luck")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leave starts a process that outlives the agent, and shares none of its output.
func leave(t turn, deeds string) error {
	child := exec.Command(os.Args[0], "agent")
	child.Env = []string{"DEEDS=" + deeds}
	input, err := child.StdinPipe()
	if err != nil {
		return err
	}
	return errors.Join(child.Start(), json.NewEncoder(input).Encode(t), input.Close())
}

// agentMain takes its deeds from a variable, where a slash ends a turn's.
func agentMain() {
	var t turn
	if err := json.NewDecoder(os.Stdin).Decode(&t); err != nil || os.Getenv("SHIPYARD_HOME") != "" {
		log.Fatal("bad input, or a variable that was not named: ", err)
	}
	turns := strings.Split(os.Getenv("DEEDS"), "/")
	if err := act(t, turns[min(len(t.Messages)/2, len(turns)-1)]); err != nil {
		log.Fatal(err)
	}
	fmt.Println("a line of logging\n" + `{"reply": "Done."}`)
}
