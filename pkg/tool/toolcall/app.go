package toolcall

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

// anyOrigin is the value of a required variable that an app does not set. It suits the one that begins a URL.
const anyOrigin = "http://app"

// An AppHost is a rehearsal in which some tools run in the team's own app.
type AppHost interface {
	Rehearsal
	// App returns nil for a tool that does not.
	App(tool *bundle.Tool) App
}

// An App answers one call's real requests.
type App interface {
	// Call runs work, and returns what the app sent outside meanwhile. An error means that the call cannot be graded.
	Call(ctx context.Context, step *gatev1.CallStep, work func() (succeeded bool)) ([]*gatev1.HttpRequest, error)
	// Variable returns the value that the app's env gives a ${VAR}, or "".
	Variable(name string) string
	// Secrets has the values that no model may see in an answer.
	Secrets() outbound.Secrets
	// Send sends a request to the app, whatever host it names.
	Send(ctx context.Context, request outbound.Request) (outbound.Response, error)
	// Proxy calls the tool at the app.
	Proxy(ctx context.Context, arguments string) (*mcp.CallToolResult, error)
}

// findApp reports whether the call runs in an app.
func (c *call) findApp() bool {
	if host, ok := c.Env.(AppHost); ok {
		c.app = host.App(&c.tool.Tool)
	}
	return c.app != nil
}

// executeInApp traces what the app sends outside, in place of the tool's own request.
func (c *call) executeInApp(ctx context.Context) (result string, err error) {
	c.secrets = c.app.Secrets()
	requests, failure := c.app.Call(ctx, c.step, func() bool {
		result, err = c.executeBody(ctx, c.tool.Body)
		return err == nil
	})
	c.step.Requests, c.mayHaveActed = requests, false
	if _, answered := errors.AsType[*ending](err); answered && failure != nil {
		return "", failure
	}
	return result, errors.Join(err, failure)
}

// sendToApp refuses what a live call would. A script cannot catch its errors, which break the call.
func (c *call) sendToApp(ctx context.Context, request outbound.Request, hosts []string) (outbound.Response, error) {
	if address, err := url.Parse(request.URL); err != nil || len(hosts) > 0 && !outbound.Allows(hosts, address) {
		return outbound.Response{}, fmt.Errorf("%w: %.300q is not in allow_hosts", outbound.ErrNotAllowed, request.URL)
	}
	response, err := c.app.Send(ctx, request)
	if err != nil {
		err = errors.New("the app failed: " + err.Error())
	}
	return response, err
}

func (c *call) appVariable(name string) string {
	required := slices.Contains(
		bundle.VariablesIn(c.tool.HTTP, c.tool.Variables, c.tool.AllowHosts), bundle.Variable{Name: name, Required: true})
	if value := c.app.Variable(name); value != "" || !required {
		return value
	}
	return anyOrigin
}
