package mcpgateway

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
)

// A question ends a call, which the client makes again with the person's answer.
type question struct{ result *mcp.CallToolResult }

func (*question) Error() string { return "a person has to confirm this" }

// A ticket is what a question carries to its answer.
type ticket struct {
	ID string
	// The versions that the person was shown, for a rollback.
	From, To int32
	// Preview is the number of the one that an approver was shown.
	Preview int32
	// Plan is the digest of what the person was shown. A run also has its gate, and the hash of its token.
	Plan, Gate, TokenHash string
}

// asked reports whether the call comes back from a question.
func (c *call) asked() bool { return c.request.Params.RequestState != "" }

// ask returns the error that puts a question to the person.
func (c *call) ask(t ticket, label string, lines ...string) error {
	t.ID = rand.Text()
	result, err := c.questions.Ask(
		c.request,
		c.token.GetId(),
		t,
		mcpserve.Question{Message: strings.Join(lines, "\n"), Label: label},
	)
	if err != nil {
		return fmt.Errorf("%w; use the shipyard command", err)
	}
	return &question{result}
}

// confirmed spends the call's ticket, whatever the answer, and returns it if the person said yes.
func (c *call) confirmed() (ticket, error) { return c.questions.Confirmed(c.request, c.token.GetId()) }

var shown = mcpserve.Shown

// limitWaiting ends a question that nobody answers, which would keep its session open for ever.
func limitWaiting(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		call, _ := request.GetParams().(*mcp.CallToolParamsRaw)
		if call != nil && slices.ContainsFunc(tools, func(t tool) bool { return t.name == call.Name && t.effect == asks }) {
			// An approval that is given at the last moment has a minute to run.
			limited, cancel := context.WithTimeout(ctx, mcpserve.QuestionLife+2*time.Minute)
			defer cancel()
			ctx = limited
		}
		return next(ctx, method, request)
	}
}
