package source

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
)

// Upstreams lists those of shipyard.yaml that have a URL or an app. The bundler reports what is wrong with the others.
func (p *Project) Upstreams() (upstreams []bundle.Upstream) {
	for _, entry := range p.config().Upstreams {
		spec := bundle.Upstream{
			Name: entry.Key.Value, URL: entry.Value.URL.Value, App: entry.Value.App.Value,
			Headers: map[string]string{},
		}
		for _, header := range entry.Value.Headers {
			spec.Headers[header.Key.Value] = header.Value.Value
		}
		if spec.URL+spec.App != "" && filepath.IsLocal(spec.Name) && filepath.Base(spec.Name) == spec.Name {
			upstreams = append(upstreams, spec)
		}
	}
	slices.SortFunc(upstreams, func(a, b bundle.Upstream) int { return strings.Compare(a.Name, b.Name) })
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
