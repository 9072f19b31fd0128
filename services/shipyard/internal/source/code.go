package source

import (
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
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
		for _, agent := range project.Read[project.Agent](file.GetContent()) {
			external := agent.External
			if external == nil || len(external.Code) == 0 {
				break
			}
			if p.External[parts[1]] = ByURL; external.URL.Value == "" {
				p.External[parts[1]] = ByCommand
			}
			paths := yamldoc.Values(external.Code)
			if script := codedigest.Omitted(p.dir, paths, yamldoc.Values(external.Command)); script != "" {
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
