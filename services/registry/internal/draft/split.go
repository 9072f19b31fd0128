// Package draft writes scenarios for a person to review, from a model's reply or from a live run.
package draft

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/project/yamlstream"
)

// A Scenario is one of a model's drafts.
type Scenario struct {
	Name, YAML string
	// Fault is why it cannot be used.
	Fault string
}

var separator = lazy.Regexp(`(?m)^---\s*$`)

// Split reads up to most drafts, each by itself so that one mistake spoils no other, and marks who wrote them.
func Split(text, model string, most int) (drafts []Scenario) {
	for _, part := range separator().Split(text, -1) {
		for document, err := range yamlstream.Documents([]byte(part)) {
			if err != nil {
				drafts = append(drafts, Scenario{Name: fmt.Sprint("draft ", len(drafts)+1), Fault: "it is not YAML: " + err.Error()})
				break
			}
			items := []*yaml.Node{document}
			if document.Kind == yaml.SequenceNode {
				items = document.Content
			}
			for _, item := range items {
				if item.Kind == yaml.MappingNode {
					drafts = append(drafts, marked(item, model))
				}
			}
		}
	}
	return drafts[:min(len(drafts), most)]
}

func marked(item *yaml.Node, model string) (draft Scenario) {
	root := &yaml.Node{Kind: yaml.MappingNode}
	for pair := range slices.Chunk(item.Content, 2) {
		if pair[0].Value == "name" {
			draft.Name = pair[1].Value
		}
		if pair[0].Value != "written_by" {
			root.Content = append(root.Content, pair...)
		}
	}
	root.Content = append(
		root.Content,
		&yaml.Node{Kind: yaml.ScalarNode, Value: "written_by"},
		&yaml.Node{Kind: yaml.ScalarNode, Value: model},
	)
	dumped, err := yaml.Dump(root, yaml.WithIndent(2), yaml.WithLineWidth(-1))
	if draft.YAML = string(dumped); err != nil {
		draft.Fault = err.Error()
	}
	return draft
}
