// Package project reads a project's files into typed items. An agent's and a pack's files are read
// only when they are asked for, so one team's typo does not stop another team's gate.
package project

import (
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project/docpath"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/tool/builtin"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
)

type file = *bundlerv1.SourceFile

// A Project is for one goroutine at a time.
type Project struct {
	// Config is nil if shipyard.yaml could not be read.
	Config   *Config
	Tools    []*Tool
	Policies []*Policy
	Servers  []*Server
	Blocks   map[string]string
	// Collect fills these in.
	Collections []*Collection
	Documents   []*bundlerv1.Document
	// Agents and Packs hold the files of each by name.
	Agents, Packs map[string][]file
	// Incomplete means that a file could not be parsed, so a name that seems unknown may be in it.
	Incomplete bool

	problems  *yamldoc.Problems
	accepted  map[string]map[string]string
	pipelines []*Pipeline
	fixtures  map[string]file
}

// Open reads the shared files.
func Open(files []file, problems *yamldoc.Problems) *Project {
	p := &Project{
		problems: problems,
		accepted: map[string]map[string]string{},
		fixtures: map[string]file{},
		Blocks:   map[string]string{},
		Agents:   map[string][]file{},
		Packs:    map[string][]file{},
	}
	shared := map[string][]file{}
	for _, f := range files {
		parts := strings.Split(f.GetPath(), "/")
		switch top := parts[0]; {
		case top == "blocks":
			p.addBlock(f)
		case top == FixturesFolder:
			p.fixtures[strings.TrimSuffix(parts[len(parts)-1], path.Ext(f.GetPath()))] = f
		case top == upstream.Folder:
			var err error
			if p.accepted[f.GetPath()], err = upstream.ParseAccepted(f.GetContent()); err != nil {
				problems.Add(at(f), "not valid JSON: %v; shipyard accept writes this file anew", err)
			}
		case len(parts) == 1:
			shared[""] = append(shared[""], f)
		case top != "agents" && top != "packs":
			shared[top] = append(shared[top], f)
		case len(parts) == 2:
			problems.Add(at(f), "this file would not be read; it belongs in a folder %s/NAME/", top)
		case top == "agents":
			p.Agents[parts[1]] = append(p.Agents[parts[1]], f)
		default:
			p.Packs[parts[1]] = append(p.Packs[parts[1]], f)
		}
	}
	p.Config = one[Config](p, shared[""], "shipyard.yaml")
	p.Tools = items[Tool](p, shared["tools"])
	p.Policies = items[Policy](p, shared["policies"])
	p.Servers = items[Server](p, shared["servers"])
	p.pipelines = items[Pipeline](p, shared[docpath.Folder])
	return p
}

func at(f file) yamldoc.Pos { return yamldoc.Pos{Path: f.GetPath()} }

func (p *Project) addBlock(f file) {
	name := strings.TrimSuffix(strings.TrimPrefix(f.GetPath(), "blocks/"), path.Ext(f.GetPath()))
	content, _, _ := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(f.GetContent()))
	if strings.ContainsAny(content, "\uFFFD\x00") {
		p.problems.Add(at(f), "this file is not UTF-8 text; save it as UTF-8")
	}
	p.Blocks[name] = strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content))
}

// Agent reads an agent. It is nil if its file could not be read.
func (p *Project) Agent(name string) *Agent {
	var own []file
	for _, f := range p.Agents[name] {
		switch rest := strings.TrimPrefix(f.GetPath(), "agents/"+name+"/"); {
		case strings.HasPrefix(rest, "scenarios/"):
		case strings.EqualFold(strings.TrimSuffix(rest, path.Ext(rest)), "agent"):
			own = append(own, f)
		default:
			p.problems.Add(at(f), "this file would not be read; an agent's folder holds agent.yaml and scenarios/")
		}
	}
	return one[Agent](p, own, "agents/"+name+"/agent.yaml")
}

// Scenarios reads an agent's own scenarios.
func (p *Project) Scenarios(agent string) []*Scenario {
	return items[Scenario](p, slices.DeleteFunc(slices.Clone(p.Agents[agent]), func(f file) bool {
		return !strings.HasPrefix(f.GetPath(), "agents/"+agent+"/scenarios/")
	}))
}

// Accepted has the definitions of an upstream's tools by name. It is nil if none were accepted.
func (p *Project) Accepted(name string) map[string]string { return p.accepted[upstream.File(name)] }

// Builtins reads the definitions of the built-in tools.
func (p *Project) Builtins() []*Tool {
	return items[Tool](p, []file{{Path: "(built in)", Content: builtin.Definitions}})
}

// Pack reads a pack's scenarios.
func (p *Project) Pack(name string) []*Scenario { return items[Scenario](p, p.Packs[name]) }

// Read returns a file's items as far as they can be read, for those who only need to know what it names.
// The bundler reports whatever is wrong with it.
func Read[T any](content []byte) []*T {
	return items[T](&Project{problems: &yamldoc.Problems{}}, []file{{Content: content}})
}

// ConfigOf is empty if a source has no shipyard.yaml that could be read.
func ConfigOf(source *bundlerv1.Source) *Config {
	for _, f := range source.GetFiles() {
		if !strings.Contains(f.GetPath(), "/") {
			return append(Read[Config](f.GetContent()), &Config{})[0]
		}
	}
	return &Config{}
}

// one reads the item that has a file to itself.
func one[T any](p *Project, files []file, name string) *T {
	if len(files) > 1 {
		p.problems.Add(at(files[1]), "both this and %s exist; keep one", files[0].GetPath())
	}
	if len(files) == 0 {
		p.problems.Add(yamldoc.Pos{Path: name}, "this file is missing")
		return nil
	}
	documents, whole := yamldoc.Parse(files[0].GetPath(), files[0].GetContent(), p.problems)
	switch {
	case len(documents) > 1:
		p.problems.Add(documents[1].Pos, "this file holds one item, and this is a second")
	case len(documents) == 0 && whole:
		p.problems.Add(at(files[0]), "this file is empty")
	}
	if len(documents) == 0 {
		return nil
	}
	item := new(T)
	yamldoc.Decode(documents[0], item, p.problems)
	return item
}

// items reads files that hold items between --- lines, or as a list.
func items[T any](p *Project, files []file) []*T {
	byFile := make([][]*T, len(files))
	whole := make([]bool, len(files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range files {
		group.Go(func() error {
			var documents []*yamldoc.Node
			documents, whole[i] = yamldoc.Parse(f.GetPath(), f.GetContent(), p.problems)
			for _, document := range documents {
				var decoded []*T
				yamldoc.Decode(document, &decoded, p.problems)
				byFile[i] = append(byFile[i], decoded...)
			}
			return nil
		})
	}
	_ = group.Wait() // No reader returns an error.
	p.Incomplete = p.Incomplete || slices.Contains(whole, false)
	return slices.Concat(byFile...)
}
