package toolcall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

// Proxying is a live environment that has upstreams.
type Proxying interface {
	Live
	// Proxy calls a tool at its upstream, as upstream.Tool does.
	Proxy(ctx context.Context, tool *bundle.Tool, arguments string) (*mcp.CallToolResult, error)
}

func (c *call) executeProxy(ctx context.Context) (string, error) {
	env, ok := c.live().(Proxying)
	if !ok && c.app == nil {
		return "", errors.New("the tool is proxied, and this environment has no upstreams")
	}
	err := c.intendToSend(ctx)
	if err != nil {
		return "", err
	}
	var result *mcp.CallToolResult
	if c.app != nil {
		result, err = c.app.Proxy(ctx, c.step.GetArguments())
	} else {
		result, err = env.Proxy(ctx, &c.tool.Tool, c.step.GetArguments())
	}
	if err != nil {
		c.mayHaveActed = !c.tool.ReadOnly && !errors.Is(err, outbound.ErrNotSent)
		return "", err
	}
	text := textOf(result.Content)
	if result.IsError {
		return "", toolError(text)
	}
	c.mayHaveActed = !c.tool.ReadOnly // If the commit of its facts fails, the call has still been made.
	switch {
	case result.StructuredContent != nil:
		return exact.String(result.StructuredContent), nil
	case json.Valid([]byte(text)):
		return text, nil
	}
	return exact.String(text), nil
}

// textOf is what a model or a policy is given of content. What is not text is only named.
func textOf(content []mcp.Content) string {
	parts := make([]string, len(content))
	for i, part := range content {
		switch part := part.(type) {
		case *mcp.TextContent:
			parts[i] = part.Text
		case *mcp.ImageContent:
			parts[i] = fmt.Sprintf("[an image, %s, not shown]", part.MIMEType)
		case *mcp.AudioContent:
			parts[i] = fmt.Sprintf("[audio, %s, not shown]", part.MIMEType)
		case *mcp.ResourceLink:
			parts[i] = fmt.Sprintf("[a link to %s]", part.URI)
		case *mcp.EmbeddedResource:
			if resource := part.Resource; resource != nil && resource.Blob == nil {
				parts[i] = resource.Text
			} else if resource != nil {
				parts[i] = fmt.Sprintf("[the file %s, not shown]", resource.URI)
			}
		}
	}
	return strings.Join(parts, "\n")
}
