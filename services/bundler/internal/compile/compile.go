// Package compile checks a project against its schema on a real twin, and turns it into a bundle and
// a suite. It goes on after a problem, so that all of them are reported at once.
package compile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/bundle/drift"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

type (
	text = yamldoc.Text
	node = *yamldoc.Node
)

// A Build is what a gate needs. It is whole only if there are no problems.
type Build struct {
	Problems []*gatev1.Problem
	Bundle   *bundle.Bundle
	Suite    *gatev1.Suite
	// Plan is the report with no results yet.
	Plan  *gatev1.Report
	Files bundle.Files
	// Shipping is nil unless it is a server.
	Shipping *bundlerv1.Shipping
}

type compiler struct {
	*yamldoc.Problems
	files   []*bundlerv1.SourceFile
	project *project.Project
	request *gatev1.GateRequest
	schema  *schema
	prices  map[string]*bundle.Price
	shared  *sharedItems
	freeze  Freezer
	// failure is the infrastructure's.
	failure error

	tools map[string]*tool
	// ownTools has those that external agents run by themselves.
	ownTools      map[string]*tool
	builtins      map[string]*tool
	searchTools   map[string]*tool
	dockerTargets map[string]bool
	policies      []*policyItem
	packs         map[string][]*scenario
	// scenarios holds each that was compiled.
	scenarios    []*gatev1.Scenario
	fingerprints map[yamldoc.Pos]string
	// situations has each scenario and test as its file has it.
	situations map[yamldoc.Pos]node
}

func open(source *bundlerv1.Source, request *gatev1.GateRequest) *compiler {
	c := &compiler{
		Problems:     &yamldoc.Problems{},
		files:        source.GetFiles(),
		request:      request,
		prices:       map[string]*bundle.Price{},
		tools:        map[string]*tool{},
		packs:        map[string][]*scenario{},
		fingerprints: map[yamldoc.Pos]string{},
		situations:   map[yamldoc.Pos]node{},
	}
	for _, problem := range source.GetProblems() {
		c.Add(position(problem.GetLocation()), "%s", problem.GetMessage())
	}
	c.project = project.Open(source.GetFiles(), c.Problems)
	c.project.Incomplete = c.project.Incomplete || len(source.GetProblems()) > 0
	if c.project.Config == nil {
		c.project.Config = &project.Config{}
		c.project.Incomplete = true
	}
	c.project.Collect(source.GetDocuments())
	return c
}

// run reads the shared files, calls work and checks what it leaves to check. An error is the
// infrastructure's.
func run(
	ctx context.Context,
	pool *twins.Client,
	freeze Freezer,
	source *bundlerv1.Source,
	request *gatev1.GateRequest,
	work func(*compiler),
) (*compiler, error) {
	c := open(source, request)
	c.freeze = freeze
	name := c.project.Config.Name
	if c.checkName("a project", name); name.Given() && name.Value != request.GetProject() {
		c.Add(name.Pos, "these are the files of project %q, and the request is for %q", name.Value, request.GetProject())
	}
	c.shared = newSharedItems(c.project, c.files)
	c.schema = openSchema(ctx, pool, source, c.project.Config, c.Problems)
	c.schema.now = c.now(c.project.Config.Now)
	c.readTools()
	c.readSearchTools()
	c.readOwnTools()
	c.readPolicies()
	c.readTargets()
	c.checkModels()
	work(c)
	return c, cmp.Or(c.schema.close(), c.failure)
}

func position(l *gatev1.Location) yamldoc.Pos {
	return yamldoc.Pos{Path: l.GetPath(), Line: int(l.GetLine()), Column: int(l.GetColumn())}
}

func (c *compiler) build(name string, digestOf DigestOf) (*Build, error) {
	b := c.target(name)
	b.followSensitive()
	if c.schema.loaded() && b.Bundle.NeedsDatabase() {
		b.Bundle.Database.Schema, c.schema.err = drift.Snapshot(c.schema.ctx, c.schema.conn, b.Bundle)
	}
	if c.schema.loaded() && c.schema.err == nil && (len(b.Bundle.Server.Apps) > 0 || b.Bundle.ExternalAgent() != nil) {
		b.Bundle.Database.Tables, c.schema.err = drift.Tables(c.schema.ctx, c.schema.conn, slices.Collect(maps.Keys(c.schema.tables)))
	}
	err := b.pinModels(digestOf)
	b.finish()
	return b.Build, err
}

// Gate compiles one agent or server.
func Gate(
	ctx context.Context,
	pool *twins.Client,
	freeze Freezer,
	source *bundlerv1.Source,
	request *gatev1.GateRequest,
	digestOf DigestOf,
) (*Build, error) {
	var build *Build
	var pinErr error
	c, err := run(ctx, pool, freeze, source, request, func(c *compiler) {
		build, pinErr = c.build(request.GetName(), digestOf)
		c.refuseUntestedScripts(build.Plan)
	})
	if err == nil {
		build.Suite.Database = c.schema.databaseFor(build.Suite.GetScenarios())
		err = c.schema.err
	}
	build.Problems = c.List()
	return build, errors.Join(err, pinErr)
}

// Check compiles the named agent or server, or else everything, and tries each setup as well.
func Check(
	ctx context.Context,
	pool *twins.Client,
	freeze Freezer,
	setups WorkingSetups,
	source *bundlerv1.Source,
	request *gatev1.GateRequest,
) (*bundlerv1.CheckResponse, error) {
	response := &bundlerv1.CheckResponse{}
	c, err := run(ctx, pool, freeze, source, request, func(c *compiler) {
		if name := request.GetName(); name != "" {
			build, _ := c.build(name, nil) // Only pinning can fail, and a check asks no model.
			b := build.Bundle
			used := map[string]*tool{}
			for _, frozen := range b.Tools {
				used[frozen.Name] = cmp.Or(c.tools[frozen.Name], &tool{Tool: &project.Tool{}}) // A search has no file.
			}
			response.Shipping, response.ToolCode = build.Shipping, c.whatWouldRun(used)
			response.Agents, response.Tools, response.Policies = int32(len(b.Agents)), int32(len(b.Tools)),
				int32(len(b.Policies))
			return
		}
		c.everything()
		own := map[string]*tool{}
		for _, source := range c.project.Tools {
			own[source.Name.Value] = cmp.Or(c.tools[source.Name.Value], &tool{Tool: source})
		}
		response.ToolCode = c.whatWouldRun(own)
		p := c.project
		response.Agents, response.Servers, response.Tools, response.Policies = int32(len(p.Agents)), int32(len(p.Servers)),
			int32(len(p.Tools)), int32(len(p.Policies))
	})
	if err == nil {
		err = setups.try(c.schema, c.scenarios)
	}
	for _, s := range c.scenarios {
		if s.GetCall() == nil {
			response.Scenarios++
		}
	}
	response.Problems = c.List()
	return response, err
}

func (c *compiler) everything() {
	for _, name := range c.targets() {
		if b := c.target(name); b.server != nil {
			b.finish()
		}
	}
	for name := range c.project.Packs {
		c.pack(name)
	}
	for _, t := range c.tools {
		if t.search != nil {
			c.freezeSearch(t)
		}
		c.frozenTool(t)
		c.toolTests(t)
	}
	for _, p := range c.policies {
		c.frozenPolicy(p)
	}
	c.invariants()
	c.owners()
	c.exposure()
	c.database()
	for name := range c.apps() {
		c.frozenApp(name)
	}
	for name := range c.upstreams() {
		c.frozenUpstream(name)
	}
}

func (c *compiler) targets() []string {
	names := slices.Collect(maps.Keys(c.project.Agents))
	for _, server := range c.project.Servers {
		names = append(names, server.Name.Value)
	}
	return names
}

// bounded returns a setting that must be from 1 to most, or its default.
func (c *compiler) bounded(at node, name string, value *int64, otherwise, most int64) int {
	if value == nil {
		return int(otherwise)
	}
	if *value < 1 || *value > most {
		var pos yamldoc.Pos
		if at != nil {
			pos = at.Pos
		}
		c.Add(pos, "%s must be from 1 to %d, not %d", name, most, *value)
	}
	return int(*value)
}

func (c *compiler) report(at yamldoc.Pos, err error) {
	if err != nil {
		c.Add(at, "%v", err)
	}
}
