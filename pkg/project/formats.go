package project

import (
	"reflect"

	"github.com/shipyard-dev/shipyard/pkg/project/docpath"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// A Format is one kind of YAML file.
type Format struct {
	Name string
	// Globs match its files from the project's root.
	Globs []string
	holds reflect.Type
}

// Formats lists every kind.
func Formats() []Format {
	format := func(name string, holds reflect.Type, stems ...string) Format {
		f := Format{Name: name, holds: holds}
		for _, stem := range stems {
			f.Globs = append(f.Globs, stem+".yaml", stem+".yml")
		}
		return f
	}
	return []Format{
		format("shipyard", reflect.TypeFor[Config](), "shipyard"),
		format("agent", reflect.TypeFor[Agent](), "agents/*/agent"),
		format("scenario", reflect.TypeFor[[]Scenario](), "agents/*/scenarios/**/*", "packs/**/*"),
		format("fixture", reflect.TypeFor[Fixture](), FixturesFolder+"/*"),
		format("tool", reflect.TypeFor[[]Tool](), "tools/**/*"),
		format("policy", reflect.TypeFor[[]Policy](), "policies/**/*"),
		format("server", reflect.TypeFor[[]Server](), "servers/**/*"),
		format("pipeline", reflect.TypeFor[[]Pipeline](), docpath.Folder+"/**/*"),
	}
}

// Schema is the JSON Schema of one document of such a file.
func (f Format) Schema() map[string]any {
	schema := yamldoc.Schema(f.holds)
	schema["title"] = "Shipyard: " + f.Globs[0]
	return schema
}
