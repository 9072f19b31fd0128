package source

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
	"github.com/shipyard-dev/shipyard/pkg/project/yamlstream"
)

// The ways in which a gate reaches an external agent.
const (
	ByCommand = "command"
	ByURL     = "url"
)

// collectCode adds the digest of each external agent's code. The bundler reports a malformed agent.
func (p *Project) collectCode() {
	p.External = map[string]string{}
	for _, file := range p.GetFiles() {
		parts := strings.Split(file.GetPath(), "/")
		if len(parts) != 3 || parts[0] != "agents" || !strings.EqualFold(stem(parts[2]), "agent") {
			continue
		}
		for document, err := range yamlstream.Documents(yamlstream.Text(file.GetContent())) {
			var agent struct {
				External struct {
					Code    yaml.Node `yaml:"code"`
					Command yaml.Node `yaml:"command"`
					URL     string    `yaml:"url"`
				} `yaml:"external"`
			}
			if err != nil || document.Load(&agent) != nil || agent.External.Code.IsZero() {
				break
			}
			if p.External[parts[1]] = ByURL; agent.External.URL == "" {
				p.External[parts[1]] = ByCommand
			}
			paths := listOf(&agent.External.Code)
			if script := codedigest.Omitted(p.dir, paths, listOf(&agent.External.Command)); script != "" {
				p.report(
					file.GetPath(),
					"the command runs %s, which code leaves out; add it, so that the verdict names what was tested",
					script,
				)
			}
			if digest, err := codedigest.Of(p.dir, paths); err != nil {
				p.report(file.GetPath(), "the agent's code cannot be read: %v", err)
			} else {
				p.Files = append(p.Files, &bundlerv1.SourceFile{Path: codedigest.File(parts[1]), Content: []byte(digest)})
			}
		}
	}
}

func listOf(node *yaml.Node) (all []string) {
	if !node.IsZero() && node.Load(&all) != nil {
		return []string{node.Value}
	}
	return all
}
