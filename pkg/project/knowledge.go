package project

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project/docpath"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// A Pipeline is one item under knowledge/.
type Pipeline struct {
	Node        node           `yaml:",self"`
	Name        text           `yaml:"name,required"`
	Description text           `yaml:"description"`
	Patterns    []text         `yaml:"documents"`
	Embedding   text           `yaml:"embedding"`
	ChunkTokens *int64         `yaml:"chunk_tokens"`
	MinScore    *float64       `yaml:"min_score"`
	Stages      []text         `yaml:"stages"`
	Profile     text           `yaml:"profile"`
	Tests       []PipelineTest `yaml:"tests"`
}

// A PipelineTest is a query, and the document that it must find.
type PipelineTest struct {
	Node     node   `yaml:",self"`
	Name     text   `yaml:"name"`
	Query    text   `yaml:"query,required"`
	Document text   `yaml:"document,required"`
	TopK     *int64 `yaml:"top_k"`
}

// A Knowledge entry makes a tool of a pipeline, or of one document.
type Knowledge struct {
	Node        node   `yaml:",self"`
	Source      text   `yaml:"source,required,short"`
	ToolName    text   `yaml:"tool_name"`
	Description text   `yaml:"description"`
	TopK        *int64 `yaml:"top_k"`
}

// A Collection is a pipeline with its documents.
type Collection struct {
	*Pipeline
	Documents []*bundlerv1.Document
}

// Paths lists the documents'.
func (c *Collection) Paths() []string { return Paths(c.Documents) }

// Paths lists the documents'.
func Paths(documents []*bundlerv1.Document) []string {
	paths := make([]string, len(documents))
	for i, document := range documents {
		paths[i] = document.GetPath()
	}
	return paths
}

// NewPipeline is one with the default settings, which has no file.
func NewPipeline(name string, at yamldoc.Pos) *Pipeline {
	return &Pipeline{Node: &yamldoc.Node{Pos: at, Kind: yamldoc.Map}, Name: text{Pos: at, Value: name}}
}

// Collect gives each pipeline its documents. Documents that were added to an unknown one make it.
func (p *Project) Collect(documents []*bundlerv1.Document) {
	p.Documents = slices.SortedFunc(
		slices.Values(documents),
		func(a, b *bundlerv1.Document) int { return strings.Compare(a.GetPath(), b.GetPath()) },
	)
	for _, document := range p.Documents {
		if name, added := docpath.AddedTo(document.GetPath()); added &&
			!slices.ContainsFunc(p.pipelines, func(other *Pipeline) bool { return other.Name.Value == name }) {
			p.pipelines = append(p.pipelines, NewPipeline(name, yamldoc.Pos{Path: document.GetPath(), Line: 1}))
		}
	}
	for _, pipeline := range p.pipelines {
		c := &Collection{Pipeline: pipeline}
		for _, document := range p.Documents {
			name, added := docpath.AddedTo(document.GetPath())
			if added && name == pipeline.Name.Value ||
				!added &&
					slices.ContainsFunc(
						pipeline.Patterns,
						func(pattern text) bool { return docpath.Matches(pattern.Value, document.GetPath()) },
					) {
				c.Documents = append(c.Documents, document)
			}
		}
		p.Collections = append(p.Collections, c)
	}
}

// Check reports a pattern that finds nothing.
func (c *Collection) Check(problems *yamldoc.Problems) {
	for _, pattern := range c.Patterns {
		if cleaned := docpath.Clean(pattern.Value); cleaned == "." || !filepath.IsLocal(cleaned) {
			problems.Add(pattern.Pos, "%q is not a file, folder or glob inside the project", pattern.Value)
		} else if !slices.ContainsFunc(c.Paths(), func(path string) bool { return docpath.Matches(cleaned, path) }) {
			problems.Add(pattern.Pos, "%q matches no document; paths start at the project's root", pattern.Value)
		}
	}
	if len(c.Patterns)+len(c.Documents) == 0 {
		problems.Add(c.Node.Pos, "pipeline %q has no documents", c.Name.Value)
	}
}

// Collection returns the one of that name, or nil.
func (p *Project) Collection(name string) *Collection {
	if i := slices.IndexFunc(p.Collections, func(c *Collection) bool { return c.Name.Value == name }); i >= 0 {
		return p.Collections[i]
	}
	return nil
}

// Holder returns the first pipeline that has a document, or nil.
func (p *Project) Holder(document *bundlerv1.Document) *Collection {
	if i := slices.IndexFunc(p.Collections, func(c *Collection) bool { return slices.Contains(c.Documents, document) }); i >= 0 {
		return p.Collections[i]
	}
	return nil
}
