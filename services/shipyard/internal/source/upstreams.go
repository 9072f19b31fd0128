package source

import (
	"maps"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
)

// Upstreams lists those of shipyard.yaml that have a URL. The bundler reports what is wrong with the others.
func (p *Project) Upstreams() (upstreams []bundle.Upstream) {
	if len(p.GetFiles()) == 0 {
		return nil
	}
	var nodes map[string]yaml.Node
	config := readConfig(p.GetFiles()[0].GetContent())
	_ = config.Upstreams.Load(&nodes, yaml.WithUniqueKeys(false))
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		node, spec := nodes[name], struct {
			URL     string            `yaml:"url"`
			Headers map[string]string `yaml:"headers"`
		}{URL: nodes[name].Value}
		_ = node.Load(&spec, yaml.WithUniqueKeys(false))
		if spec.URL != "" && filepath.IsLocal(name) && filepath.Base(name) == name {
			upstreams = append(upstreams, bundle.Upstream{Name: name, URL: spec.URL, Headers: spec.Headers})
		}
	}
	return upstreams
}

// File returns a file's content, or nil.
func (p *Project) File(path string) []byte {
	for _, file := range p.GetFiles() {
		if file.GetPath() == path {
			return append([]byte{}, file.GetContent()...)
		}
	}
	return nil
}

// Add adds a file that is not on disk.
func (p *Project) Add(path string, content []byte) {
	p.Files = append(p.Files, &bundlerv1.SourceFile{Path: path, Content: content})
}
