// Package packaging writes the files that let a person or a container tool make use of a server's bundle.
package packaging

import (
	"bytes"
	_ "embed"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/tools/txtar"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/version"
)

//go:embed files.txtar
var templates string

// longestDescription is the MCP registry's limit.
const longestDescription = 100

var markdownText = strings.NewReplacer("\n", " ", "\r", "", "|", `\|`, "<", `\<`, "[", `\[`, "`", "\\`")

// Files are frozen with the bundle, so they depend on nothing else.
func Files(b *bundle.Bundle) (bundle.Files, error) {
	requires := b.Requirements()
	for _, model := range requires.Models {
		for _, name := range modelname.Variables(model) {
			if !slices.ContainsFunc(requires.Variables, func(v bundle.Variable) bool { return v.Name == name }) {
				requires.Variables = append(requires.Variables, bundle.Variable{Name: name})
			}
		}
	}
	short := []rune(strings.Join(strings.Fields(b.Server.Description), " "))
	data := map[string]any{
		"Server": b.Server, "Offers": b.Offers(), "Requires": requires, "Runtime": version.Version,
		"RegistryName": b.Server.RegistryName(), "Apps": b.LiveApps(),
		"Image": bundle.ImageName(b.Server.Name), "Short": string(short[:min(len(short), longestDescription)]),
	}
	files := bundle.Files{}
	for _, file := range txtar.Parse([]byte(templates)).Files {
		var content bytes.Buffer
		parsed := template.Must(
			template.New("").Funcs(template.FuncMap{"json": exact.String, "text": markdownText.Replace}).Parse(string(file.Data)),
		)
		if err := parsed.Execute(&content, data); err != nil {
			return nil, err
		}
		files[file.Name] = content.Bytes()
	}
	return files, nil
}
