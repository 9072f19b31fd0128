// Package toolcall is the one path of every tool call: check arguments, policies, approval, execute,
// trace. A gate and a live run differ only in the Environment that they give it.
package toolcall

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/lineage"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/search"
	"github.com/shipyard-dev/shipyard/pkg/tool/policy"
)

// A Toolbox is a bundle's tools and policies, compiled. It is safe for concurrent use.
type Toolbox struct {
	tools    map[string]*tool
	database bundle.Database
	// tracer is nil if no column is sensitive. traced has its findings on the bundle's own SQL.
	tracer  *lineage.Tracer
	traced  map[string]*lineage.Statement
	layouts liverows.Layouts
}

type tool struct {
	bundle.Tool
	input    *Input
	spec     *modelv1.ToolSpec
	policies []*rule
	// index is nil unless the tool searches.
	index *search.Index
	// waitsFor has the locks that each call takes.
	waitsFor []string
	// queueUntil is nil until a call has met a conflict.
	queueUntil atomic.Pointer[time.Time]
}

type rule struct {
	bundle.Policy
	deny, requireApproval *policy.Condition
	// exclusive means that calls under it take turns.
	exclusive bool
}

// New compiles a bundle.
func New(b *bundle.Bundle) (*Toolbox, error) {
	box := &Toolbox{tools: map[string]*tool{}, database: b.Database}
	box.traceSQL(b)
	for _, t := range b.Tools {
		input, err := CompileInput(string(t.Input))
		if err != nil {
			return nil, fmt.Errorf("the input of tool %s: %w", t.Name, err)
		}
		spec := &modelv1.ToolSpec{Name: t.Name, Description: t.Description, InputSchema: input.without(t.Bind)}
		box.tools[t.Name] = &tool{Tool: t, input: input, spec: spec}
		if t.Search != nil {
			if box.tools[t.Name].index, err = openIndex(t.Search); err != nil {
				return nil, fmt.Errorf("the index of tool %s: %w", t.Name, err)
			}
		}
	}
	for _, p := range b.Policies {
		r := &rule{Policy: p}
		var err error
		if p.Deny != "" {
			r.deny, err = policy.Compile(p.Deny)
		}
		if p.RequireApproval != "" && err == nil {
			r.requireApproval, err = policy.Compile(p.RequireApproval)
		}
		if err != nil {
			return nil, fmt.Errorf("policy %s: %w", p.Name, err)
		}
		for name, t := range box.tools {
			if slices.Contains(p.Tools, name) {
				t.policies = append(t.policies, r)
				r.exclusive = r.exclusive || len(p.Facts) > 0 && t.ReachesOutside()
			}
		}
	}
	for _, t := range box.tools {
		t.waitsFor = t.locks()
	}
	return box, nil
}

// Specs describes tools as a model sees them, without their bound arguments.
func (b *Toolbox) Specs(names []string) []*modelv1.ToolSpec {
	specs := make([]*modelv1.ToolSpec, len(names))
	for i, name := range names {
		specs[i] = b.tools[name].spec
	}
	return specs
}
