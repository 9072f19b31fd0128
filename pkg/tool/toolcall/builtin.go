package toolcall

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/tool/builtin"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

func (c *call) executeBuiltin(ctx context.Context, body bundle.Body) (string, error) {
	if body.Builtin == builtin.Fetch {
		return c.fetch(ctx, body.AllowHosts)
	}
	function := builtin.Functions[body.Builtin]
	if body.Builtin == builtin.Time {
		offset, _ := c.clockOffset()
		function = builtin.TimeAt(time.Now().Add(offset))
	}
	if function == nil {
		return "", fmt.Errorf("this version has no built-in tool %q", body.Builtin)
	}
	result, err := function(c.args)
	if err != nil {
		return "", toolError(err.Error())
	}
	return exact.String(result), nil
}

// fetchRequest refuses a host that is not listed, in a gate as well as live.
func (c *call) fetchRequest(allowed []string) (outbound.Request, error) {
	request := outbound.Request{Method: http.MethodGet, URL: exact.Text(c.args["url"])}
	hosts, err := c.expandAll(allowed)
	if address, parseErr := url.Parse(request.URL); err == nil && (parseErr != nil || !outbound.Allows(hosts, address)) {
		return request, toolError("That address is not on one of the hosts that may be fetched.")
	}
	c.trace(request)
	return request, err
}

func (c *call) fetch(ctx context.Context, allowed []string) (string, error) {
	request, err := c.fetchRequest(allowed)
	if err != nil {
		return "", err
	}
	response, err := c.send(ctx, request, allowed, 0)
	if errors.Is(err, outbound.ErrNotAllowed) {
		return "", toolError("The address redirects to a host that may not be fetched.")
	}
	return exact.String(
		map[string]any{"status": response.Status, "content_type": response.Headers["content-type"], "text": response.Body},
	), err
}
