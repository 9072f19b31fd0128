package source

import (
	"os"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
)

// Name is the name in shipyard.yaml, or "" if it cannot be read.
func (p *Project) Name() string { return p.config().Name.Value }

// Name is that of the project in a folder, or "" if there is none. It reads no other file.
func Name(dir string) string { return Config(dir).Name.Value }

// Config is a folder's shipyard.yaml, as far as it can be read.
func Config(dir string) *project.Config {
	p := &Project{Source: &bundlerv1.Source{}, dir: dir}
	entries, _ := os.ReadDir(dir) // A folder that cannot be read has no project.
	for _, entry := range entries {
		if isConfig(entry.Name()) {
			p.read(entry.Name())
		}
	}
	return p.config()
}

func isConfig(name string) bool { return isYAML(name) && strings.EqualFold(stem(name), "shipyard") }
