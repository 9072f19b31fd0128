package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

// A callerFlag gathers FIELD=VALUE pairs and JSON objects.
type callerFlag map[string]any

func (c callerFlag) add(cmd *cobra.Command, usage string) {
	cmd.Flags().Var(c, "caller", usage+", as `FIELD=VALUE` or JSON; may be repeated")
}
func (callerFlag) Type() string { return "FIELD=VALUE" }

func (c callerFlag) String() string {
	if len(c) == 0 {
		return ""
	}
	return exact.String(map[string]any(c))
}

func (c callerFlag) Set(text string) error {
	if object := exact.Object(text); object != nil {
		maps.Copy(c, object)
		return nil
	}
	field, value, _ := strings.Cut(text, "=")
	if field == "" || value == "" || strings.HasPrefix(field, "{") {
		return errors.New("want FIELD=VALUE or a JSON object")
	}
	c[field] = value
	return nil
}

func (a *app) chatCommand() *cobra.Command {
	request, caller := &runnerv1.ChatRequest{}, callerFlag{}
	var messages []string
	cmd := &cobra.Command{
		Use:   "chat NAME [MESSAGE...]",
		Short: "Talk to a live agent. With no message, each line of standard input is one",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if text := os.Getenv("SHIPYARD_CALLER"); len(caller) == 0 && text != "" {
				if err := caller.Set(text); err != nil {
					return fmt.Errorf("SHIPYARD_CALLER: %w", err)
				}
			}
			request.Agent, request.Project, request.CallerJson = args[0], a.projectName(), caller.String()
			if len(args) > 1 {
				messages = append(messages, strings.Join(args[1:], " "))
			}
			return a.withServer(cmd.Context(), func(ctx context.Context, api apiclient.API) error {
				c := &conversation{api: api, request: request, said: a.out, done: a.err}
				defer func() { a.json = a.json && !c.failureShown }()
				if c.json = a.json; a.json {
					c.said, c.done = report.NewPrinter(io.Discard), report.NewPrinter(io.Discard)
				}
				for _, message := range messages {
					if err := c.turn(ctx, message); err != nil {
						return err
					}
				}
				if len(messages) > 0 {
					return nil
				}
				return c.converse(ctx)
			})
		},
	}
	caller.add(cmd, "say who the user is")
	cmd.Flags().StringVar(&request.RunId, "run", "", "go on with the conversation `ID`")
	cmd.Flags().StringArrayVarP(&messages, "message", "m", nil, "send `TEXT`; may be repeated")
	return cmd
}

type conversation struct {
	api     apiclient.API
	request *runnerv1.ChatRequest
	// said gets the agent's words, and done what it does.
	said, done *report.Printer
	json       bool
	version    int32
	// failureShown means that a turn's JSON has the error.
	failureShown bool
}

func (c *conversation) converse(ctx context.Context) error {
	lines, input := make(chan string), bufio.NewScanner(os.Stdin)
	input.Buffer(nil, 1<<20)
	go func() {
		defer close(lines)
		for input.Scan() {
			lines <- strings.TrimSpace(input.Text())
		}
	}()
	interactive := term.IsTerminal(int(os.Stdin.Fd()))
	for {
		if interactive {
			fmt.Fprint(os.Stderr, "> ")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case line, more := <-lines:
			if !more && c.version == 0 && !interactive && input.Err() == nil {
				return &exit{exitInvalid, errors.New("there is no message; give one after the agent's name, or on standard input")}
			}
			if !more {
				return input.Err()
			}
			if line != "" {
				if err := c.turn(ctx, line); err != nil {
					return err
				}
			}
		}
	}
}

func (c *conversation) turn(ctx context.Context, message string) error {
	turn, err := c.say(ctx, message)
	// A turn that failed is printed too, since its calls may have taken effect.
	if !c.json || turn["run_id"] == nil || turn["run_id"] == "" {
		return err
	}
	c.failureShown = err != nil
	return cmp.Or(err, report.WriteJSON(os.Stdout, turn))
}

// say shows a turn's steps as they happen, and returns the turn as JSON.
func (c *conversation) say(ctx context.Context, message string) (map[string]any, error) {
	speech := &report.Speech{To: c.said}
	defer speech.Abandon()
	c.request.Message, c.request.StreamTokens = message, speech.Live()
	turn, err := apiclient.Chat(ctx, c.api, c.request, func(event *runnerv1.ChatResponse) {
		switch started := event.GetStarted(); {
		case started != nil && started.GetVersion() != c.version:
			c.version = started.GetVersion()
			c.done.Started(c.request.GetAgent(), started)
		case event.GetTool() != nil:
			c.done.ToolUsed(event.GetTool())
		case event.GetToken() != nil:
			speech.Token(event.GetToken())
		case event.GetText() != "":
			speech.End(event.GetText())
		}
	})
	c.request.RunId = turn.Done.GetRunId()
	return turn.JSON(), err
}
