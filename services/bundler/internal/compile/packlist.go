package compile

import (
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

const mostListedPacks = 4096

type packContents struct{ scenarios, requires []string }

// A PackLister remembers packs by their content, so that an edit elsewhere does not read every scenario again.
type PackLister struct {
	known *lru.Cache[string, packContents]
}

// NewPackLister returns one that is safe for concurrent use.
func NewPackLister() PackLister {
	known, _ := lru.New[string, packContents](mostListedPacks) // It fails only for a size below 1.
	return PackLister{known}
}

func (l PackLister) list(p *project.Project, name string) *bundlerv1.LibraryPack {
	var key strings.Builder
	for _, file := range p.Packs[name] {
		key.WriteString(blobs.Digest(file.GetContent()))
	}
	contents, known := l.known.Get(key.String())
	if !known {
		for _, scenario := range p.Pack(name) {
			contents.scenarios, contents.requires = append(contents.scenarios, scenario.Name.Value),
				append(contents.requires, yamldoc.Values(scenario.Requires)...)
		}
		contents.requires = slices.Compact(slices.Sorted(slices.Values(contents.requires)))
		l.known.Add(key.String(), contents)
	}
	return &bundlerv1.LibraryPack{Name: name, Scenarios: contents.scenarios, Requires: contents.requires}
}
