package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/project/docpath"
	"github.com/shipyard-dev/shipyard/services/bundler"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

const (
	schemasFolder  = ".schemas"
	editorSettings = ".vscode/settings.json"
)

func schemaFile(format string) string { return schemasFolder + "/" + format + ".json" }

func indented(value any) []byte {
	var out bytes.Buffer
	_ = report.WriteJSON(&out, value) // Maps of text always encode.
	return out.Bytes()
}

func schemaFiles() map[string][]byte {
	files := map[string][]byte{}
	for _, format := range bundler.Formats() {
		files[schemaFile(format.Name)] = indented(format.Schema())
	}
	return files
}

// addSchemas has each file name its schema, for any editor. VS Code's settings cover new files too.
func addSchemas(files map[string][]byte) {
	globs := map[string][]string{}
	for _, format := range bundler.Formats() {
		globs["./"+schemaFile(format.Name)] = format.Globs
		for name, content := range files {
			if slices.ContainsFunc(format.Globs, func(glob string) bool { return docpath.Matches(glob, name) }) {
				root := cmp.Or(strings.Repeat("../", strings.Count(name, "/")), "./")
				files[name] = fmt.Appendf(nil, "# yaml-language-server: $schema=%s%s\n%s", root, schemaFile(format.Name), content)
			}
		}
	}
	files[editorSettings] = indented(map[string]any{"yaml.schemas": globs})
	maps.Copy(files, schemaFiles())
}

func (a *app) schemasCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schemas",
		Short: "Write this version's JSON Schemas of the project's files, for editors",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			files := schemaFiles()
			for name, content := range files {
				if err := writeFile(a.path(name), content); err != nil {
					return err
				}
			}
			if a.json {
				return report.WriteJSON(os.Stdout, map[string]any{"files": slices.Sorted(maps.Keys(files))})
			}
			a.out.Line("Wrote %d schemas to %s.", len(files), a.path(schemasFolder))
			return nil
		},
	}
}
