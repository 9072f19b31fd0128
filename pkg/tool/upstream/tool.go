package upstream

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

// TimeLimit is the longest that a proxied call may take.
const TimeLimit = 5 * time.Minute

// A Tool is a bundle's tool at its upstream.
type Tool struct {
	client         *Client
	name, accepted string
	// instructions is as a listing has them, or empty if none were accepted.
	instructions string
	readOnly     bool
	// mirrored has the path of each argument that the upstream wants in a header too, by that header.
	mirrored map[string][]string
}

// Tool takes one that has a proxy body.
func (c *Client) Tool(tool *bundle.Tool) *Tool {
	t := &Tool{client: c, name: tool.Proxy.Tool, readOnly: tool.ReadOnly, mirrored: map[string][]string{}}
	_, t.accepted = Define(tool.Proxy.Accepted)
	if text := tool.Proxy.Instructions; text != nil {
		t.instructions = exact.String(*text)
	}
	t.findMirrored(exact.Object(t.accepted)["inputSchema"], nil)
	return t
}

func (t *Tool) findMirrored(schema any, path []string) {
	object, _ := schema.(map[string]any)
	if header, ok := object["x-mcp-header"].(string); ok {
		t.mirrored["Mcp-Param-"+header] = path
	}
	properties, _ := object["properties"].(map[string]any)
	for name, property := range properties {
		t.findMirrored(property, append(slices.Clone(path), name))
	}
}

// Withheld says why the tool may not be called, by the latest listing, or is nil.
func (t *Tool) Withheld() error { return t.check(t.client.listing.Load()) }

// Down reports whether the upstream failed its latest listing or call.
func (t *Tool) Down() bool {
	l := t.client.listing.Load()
	return l == nil || l.at.IsZero()
}

func (t *Tool) check(l *listing) error {
	switch {
	case l == nil:
		return fmt.Errorf("upstream %s has not listed its tools", t.client.name)
	case l.tools[t.name] == "":
		return fmt.Errorf("upstream %s no longer lists %s", t.client.name, t.name)
	case l.tools[t.name] != t.accepted:
		return fmt.Errorf(
			"upstream %s has changed its definition of %s since it was accepted; run shipyard accept %[1]s, and ship again",
			t.client.name,
			t.name,
		)
	case t.instructions != "" && l.tools[Instructions] != t.instructions:
		return fmt.Errorf(
			"upstream %s has changed its instructions since they were accepted; run shipyard accept %[1]s, and ship again",
			t.client.name,
		)
	}
	return nil
}

// Progress is told of a call's progress.
type Progress func(progress, total float64, message string)

// Call makes a call, once unless the tool is read-only. Its error is outbound.ErrNotSent if the call
// surely did nothing, and otherwise outbound.ErrOutcomeUnknown. Progress may be nil.
func (t *Tool) Call(ctx context.Context, arguments string, progress Progress) (*mcp.CallToolResult, error) {
	ctx, cancel := context.WithTimeout(ctx, TimeLimit)
	defer cancel()
	result, err := t.try(ctx, arguments, progress)
	if errors.Is(err, errSessionLost) {
		// The upstream did nothing, and the next try opens a new session.
		result, err = t.try(ctx, arguments, progress)
	}
	if err != nil && t.readOnly && ctx.Err() == nil {
		return t.try(ctx, arguments, nil) // Progress may not go backwards.
	}
	return result, err
}

func (t *Tool) try(ctx context.Context, arguments string, progress Progress) (result *mcp.CallToolResult, err error) {
	c := t.client
	l := c.listing.Load()
	if l == nil || time.Since(l.at) > c.trustedFor {
		l, err = c.refresh(ctx)
	}
	if err == nil {
		err = t.check(l)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", outbound.ErrNotSent, err)
	}
	x := &exchange{Client: c, session: l.session, id: fmt.Sprint("call-", c.ids.Add(1)), progress: progress}
	if result, err = x.call(ctx, t, arguments); err == nil {
		return result, nil
	}
	if ctx.Err() == nil {
		// The upstream may have restarted, with other tools, so the next call lists them first.
		c.listing.CompareAndSwap(l, &listing{session: l.session, tools: l.tools})
	}
	if errors.Is(err, errSessionLost) {
		return nil, fmt.Errorf("%w: upstream %s: %w", outbound.ErrNotSent, c.name, err)
	}
	if x.connected.Load() && !errors.Is(err, errTurnedAway) {
		return nil, fmt.Errorf("%w: %w", outbound.ErrOutcomeUnknown, c.explain(err))
	}
	return nil, fmt.Errorf("%w: %w", outbound.ErrNotSent, c.explain(err))
}

// mirror sets the headers by which the 2026 revision lets a gateway route a call without reading it.
func (t *Tool) mirror(header http.Header, arguments string) {
	header.Set("Mcp-Method", "tools/call")
	header.Set("Mcp-Name", headerValue(t.name))
	for name, path := range t.mirrored {
		var value any = exact.Object(arguments)
		for _, key := range path {
			object, _ := value.(map[string]any)
			value = object[key]
		}
		if _, isNumber := value.(json.Number); isNumber {
			value = exact.Canonical(value)
		}
		if value != nil {
			header.Set(name, headerValue(exact.Text(value)))
		}
	}
}

func headerValue(text string) string {
	const prefix = "=?base64?"
	if text != strings.TrimSpace(text) || strings.HasPrefix(text, prefix) ||
		strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
	}
	return text
}
