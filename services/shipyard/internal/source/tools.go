package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
)

// ToolFiles has the names of the tools in each file.
type ToolFiles map[string][]string

// ToolFiles reads them as far as they can be read.
func (p *Project) ToolFiles() ToolFiles {
	files := ToolFiles{}
	for _, file := range p.GetFiles() {
		if path := file.GetPath(); strings.HasPrefix(path, "tools/") {
			for _, tool := range project.Read[project.Tool](file.GetContent()) {
				files[path] = append(files[path], tool.Name.Value)
			}
		}
	}
	return files
}

// Of returns the file of the tool that a model would know by that name, or "".
func (f ToolFiles) Of(tool string) string {
	for path, names := range f {
		if slices.ContainsFunc(names, func(name string) bool { return modelname.WireName(name) == modelname.WireName(tool) }) {
			return path
		}
	}
	return ""
}

// CheckHTTPApp says why a tool cannot send its requests to an app, or returns nil.
func (p *Project) CheckHTTPApp(name string) error {
	var names []string
	for _, entry := range p.config().Apps {
		if names = append(names, entry.Key.Value); entry.Key.Value != name {
			continue
		}
		if !entry.Value.Ready.Given() || len(entry.Value.Code) == 0 {
			return fmt.Errorf("app %s needs ready and code in shipyard.yaml, for tools to run in it", name)
		}
		return nil
	}
	return fmt.Errorf("shipyard.yaml has no app %q%s", name, suggest.Hint(name, names))
}
