package mcpgateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"reflect"
	"runtime/debug"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
)

// An effect is what a tool can do, for its annotations.
type effect int

const (
	reads    effect = iota
	replaces        // Stores something in place of what was there.
	acts            // Calls models, and changes what is live or its data.
	asks            // Acts, once a person has confirmed.
)

type tool struct {
	name, role string
	effect     effect
	body
	title, description string
}

func (t tool) describe() *mcp.Tool {
	return &mcp.Tool{
		Name:        t.name,
		Title:       t.title,
		Description: t.description,
		InputSchema: t.input().Schema(),
		Annotations: &mcp.ToolAnnotations{
			Title: t.title, ReadOnlyHint: t.effect == reads, IdempotentHint: t.effect <= replaces,
			DestructiveHint: new(t.effect != reads), OpenWorldHint: new(t.effect >= acts),
		},
	}
}

// An object is a tool's result, or a part of one.
type object = map[string]any

// A body is a tool's input schema, and the code that is given arguments which fit it.
type body struct {
	input func() *jsonschema.Resolved
	run   func(context.Context, *call) (object, error)
}

var inputTypes = map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[agentSource](): {AnyOf: []*jsonschema.Schema{{Type: "object"}, {Type: "string"}}},
	reflect.TypeFor[toolSource]():  {AnyOf: []*jsonschema.Schema{{Type: "object"}, {Type: "string"}}},
	reflect.TypeFor[scenariosSource](): {
		AnyOf: []*jsonschema.Schema{{Type: "array", Items: &jsonschema.Schema{Type: "object"}}, {Type: "string"}},
	},
	reflect.TypeFor[decision](): {Type: "string", Enum: []any{"approve", "deny"}},
	reflect.TypeFor[[]string](): {Type: "array", Items: &jsonschema.Schema{Type: "string"}},
	reflect.TypeFor[int32]():    {Type: "integer", Minimum: new(0.0)},
}

// takes derives a schema from a function's input. The SDK's typed tools would pass numbers through floats.
func takes[In any](run func(context.Context, *call, In) (object, error)) body {
	// Every command of the binary would pay for this at its start.
	resolved := sync.OnceValue(func() *jsonschema.Resolved {
		schema, err := jsonschema.For[In](&jsonschema.ForOptions{TypeSchemas: inputTypes})
		if err != nil {
			panic(err)
		}
		resolved, err := schema.Resolve(nil)
		if err != nil {
			panic(err)
		}
		return resolved
	})
	return body{resolved, func(ctx context.Context, c *call) (object, error) {
		var in In
		var loose object
		err := json.Unmarshal(c.arguments(), &loose)
		// Models often write null for an argument that they mean to leave out.
		if maps.DeleteFunc(loose, func(_ string, value any) bool { return value == nil }); err == nil {
			err = resolved().Validate(loose)
		}
		if err == nil {
			err = json.Unmarshal(c.arguments(), &in)
		}
		if err != nil {
			return nil, fmt.Errorf("the arguments do not fit the tool's schema: %.1000s", err.Error())
		}
		return run(ctx, c, in)
	}}
}

// A call is one request for a tool.
type call struct {
	*gateway
	identity
	request *mcp.CallToolRequest
}

func (c *call) arguments() json.RawMessage { return mcpserve.Arguments(c.request) }

// link is a page of the dashboard.
func (c *call) link(parts ...string) string {
	link := c.PublicURL
	for _, part := range parts {
		link += "/" + url.PathEscape(part)
	}
	return link
}

// linkIn is a page that shows one project at a time.
func (c *call) linkIn(project string, parts ...string) string {
	if project == "" {
		return c.link(parts...)
	}
	return c.link(parts...) + "?project=" + url.QueryEscape(project)
}

// handler returns every failure as a result, which a model gets to read. A tool may return both an
// error and the details of it.
func (g *gateway) handler(t tool) mcp.ToolHandler {
	return func(ctx context.Context, request *mcp.CallToolRequest) (answer *mcp.CallToolResult, _ error) {
		// The SDK runs this outside net/http's recovery, and the process may be the whole platform.
		defer func() {
			if cause := recover(); cause != nil {
				slog.Error("an MCP tool panicked", "tool", t.name, "cause", cause, "stack", string(debug.Stack()))
				answer = failure("the server had an internal error")
			}
		}()
		c := &call{g, identityOf(request), request}
		if !access.Has(c.token, t.role) {
			return failure(fmt.Sprintf("%s needs the %s role, which token %q does not have", t.name, t.role, c.token.GetName())),
				nil
		}
		result, err := t.run(ctx, c)
		if q, ok := errors.AsType[*question](err); ok {
			return q.result, nil
		}
		if errors.Is(err, mcpserve.ErrForged) {
			return nil, mcpserve.ErrForged
		}
		if err != nil && result == nil {
			return failure(status.Convert(err).Message()), nil
		}
		if err != nil {
			result["error"] = status.Convert(err).Message()
		}
		text := fit(result)
		return &mcp.CallToolResult{
			Content:           []mcp.Content{&mcp.TextContent{Text: text}},
			StructuredContent: json.RawMessage(text),
			IsError:           err != nil,
		}, nil
	}
}

var failure = mcpserve.Failure
