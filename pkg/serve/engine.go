// Package serve is the one engine that serves a bundle live, on the platform and under run-bundle. It
// keeps nothing itself: runs, limits, intents and approvals are in a Store, and every write is recorded
// there before it happens.
package serve

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/livedb"
	"github.com/shipyard-dev/shipyard/pkg/search/searchmodels"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
)

// namedRunLife is how long the calls of a session or a run token count.
const namedRunLife = 7 * 24 * time.Hour

// An Engine is safe for concurrent use.
type Engine struct {
	Store  Store
	Router searchmodels.Router
	// Life ends the work that outlives its client.
	Life context.Context
	// Open finds the version that a run is served with, or that a call was made with.
	Open func(context.Context, *registryv1.Serving) (*Version, error)
	// RunWindow is how far back the calls go of a client that names no run.
	RunWindow time.Duration
	// KeepsEveryRun stores even a run that nothing depends on, for people to look at.
	KeepsEveryRun bool
}

// A Compiled bundle is shared by its runs.
type Compiled struct {
	Bundle  *bundle.Bundle
	Toolbox *toolcall.Toolbox
	// Mask has learnt no value. Use a Fresh copy.
	Mask  *mask.Mask
	Needs map[string]toolcall.Needs
	// readsHistory means that some policy reads run.
	readsHistory bool
}

// Compile does once what every call of a bundle needs.
func Compile(b *bundle.Bundle) (*Compiled, error) {
	toolbox, err := toolcall.New(b)
	if err != nil {
		return nil, err
	}
	c := &Compiled{Bundle: b, Toolbox: toolbox, Mask: mask.For(b, nil, nil), Needs: map[string]toolcall.Needs{}}
	for _, t := range b.Tools {
		c.Needs[t.Name] = toolbox.Needs(t.Name)
		c.readsHistory = c.readsHistory || c.Needs[t.Name].History
	}
	return c, nil
}

// NeedsState reports whether serving the bundle leaves anything to remember.
func (c *Compiled) NeedsState() bool {
	return len(c.Bundle.Agents) > 0 || c.readsHistory ||
		slices.ContainsFunc(c.Bundle.Tools, func(t bundle.Tool) bool { return !t.ReadOnly || c.Needs[t.Name].Count }) ||
		slices.ContainsFunc(c.Bundle.Offers(), func(o bundle.Offer) bool { return o.Approval != "never" })
}

// DirectTools are those that a client may call itself.
func (c *Compiled) DirectTools() []string {
	if agent := c.Bundle.ExternalAgent(); agent != nil {
		return agent.Tools
	}
	return c.Bundle.Server.Tools
}

// A Version is a bundle, and the live system that it acts on.
type Version struct {
	*Compiled
	Serving *registryv1.Serving
	// Pool is nil if there is no database.
	Pool *livedb.Pool
	// Sandbox means that tools which reach outside use their stand-ins.
	Sandbox  bool
	Variable func(name string) string
	Upstream func(*bundle.Tool) (*upstream.Tool, error)
}

// Models may answer for an agent: its own, then each fallback that passed. A dummy is nobody's fallback,
// and neither is a model whose weights could have been pinned and were not.
func Models(agent *bundle.Agent, passed func(model string) bool) []bundle.Model {
	var models []bundle.Model
	for _, m := range agent.Models {
		unfit := modelname.IsDummy(m.Name) || modelname.HasDigest(m.Name) && m.Digest == ""
		if passed(m.Name) && (models == nil || !unfit) {
			models = append(models, m)
		}
	}
	return models
}

// A Client is whoever a call or a turn is for. Each field may be unset.
type Client struct {
	// Context ends when the client gives up. That stops a call which has not begun, and an upstream's
	// work. It never cuts off a tool of the bundle's own, since a write that is cut off is unknown.
	Context context.Context
	// RunKey names the client's session or run token, and is empty with neither. If it is nil, a
	// run shares nothing with any other.
	RunKey *string
	// Confirm puts a call that the caller may approve to the client's user, and returns nil for a yes.
	// If it is unset, such a call is stored and waits like any other.
	Confirm func(*gatev1.CallStep, *mask.Mask) error
	// NoApprover, if set, is why a call that needs another person is refused and does not wait.
	NoApprover string
	Progress   func(progress, total float64, message string)
	// Wrote is told what a call has written, masked, just before Observe sees it end.
	Wrote func(*gatev1.Written)
	// Observe sees each step, and a call both before it is made and after.
	Observe func(step *gatev1.Step, masker func() *mask.Mask)
}

// A Result is what became of a call.
type Result struct {
	Step *gatev1.CallStep
	// Passed is an upstream's whole result, or nil.
	Passed *mcp.CallToolResult
}

// NewID names a run or a holder.
func NewID() string { return strings.ToLower(rand.Text()[:20]) }

// historyOf keeps apart tokens, callers and keys. With no key and no caller, nothing tells one person
// from another, so what one did must not vouch for the next.
func (e *Engine) historyOf(run *registryv1.Run, key string) *registryv1.History {
	parts := []string{run.GetProject(), run.GetAgent(), run.GetStartedBy(), run.GetCallerJson(), key}
	if run.GetSandbox() {
		parts = append(parts, "sandbox")
	}
	sum := sha256.Sum256([]byte(exact.String(parts)))
	history := &registryv1.History{Key: hex.EncodeToString(sum[:]), WindowMillis: namedRunLife.Milliseconds()}
	if key == "" {
		history.WindowMillis, history.CountsOnly = e.RunWindow.Milliseconds(), !hasCaller(run.GetCallerJson())
	}
	return history
}

func hasCaller(caller string) bool { return caller != "" && caller != "{}" }
