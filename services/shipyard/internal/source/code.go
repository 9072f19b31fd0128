package source

import (
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// The ways in which a gate reaches an external agent. An app has a command too.
const (
	ByCommand = "command"
	ByURL     = "url"
)

// collectCode adds the digest of each app's and each external agent's code. The bundler reports a malformed one.
func (p *Project) collectCode() {
	p.External = map[string]string{}
	for _, entry := range p.config().Apps {
		if name, app := entry.Key.Value, entry.Value; len(app.Code) > 0 {
			p.addCode("shipyard.yaml", codedigest.AppFile(name), "app "+name, app.Code, app.Command)
		}
	}
	for _, file := range p.GetFiles() {
		parts := strings.Split(file.GetPath(), "/")
		if !project.IsAgentFile(file.GetPath()) {
			continue
		}
		for _, agent := range project.Read[project.Agent](file.GetContent()) {
			external := agent.External
			if external != nil && external.App.Given() {
				p.External[parts[1]] = ByCommand
				break
			}
			if external == nil || len(external.Code) == 0 {
				break
			}
			if p.External[parts[1]] = ByURL; external.URL.Value == "" {
				p.External[parts[1]] = ByCommand
			}
			p.addCode(file.GetPath(), codedigest.File(parts[1]), "the agent", external.Code, external.Command)
		}
	}
}

func (p *Project) addCode(from, to, whose string, code, command []yamldoc.Text) {
	paths := yamldoc.Values(code)
	if script := codedigest.Omitted(p.dir, paths, yamldoc.Values(command)); script != "" {
		p.report(from, "the command runs %s, which code leaves out; add it, so that the verdict names what was tested", script)
	}
	if digest, err := codedigest.Of(p.dir, paths); err != nil {
		p.report(from, "%s's code cannot be read: %v", whose, err)
	} else {
		p.Add(to, []byte(digest))
	}
}
