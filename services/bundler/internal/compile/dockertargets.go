package compile

import "github.com/shipyard-dev/shipyard/pkg/infra/lazy"

var targetHost = lazy.Regexp(`^(ssh|tcp)://[\w\[][^\s]*$`)

func (c *compiler) readTargets() {
	c.dockerTargets = map[string]bool{}
	for _, entry := range c.project.Config.Targets {
		target := entry.Value
		switch c.dockerTargets[entry.Key.Value] = true; {
		case entry.Key.Value == "local":
			c.Add(entry.Key.Pos, "the target local is always this machine's engine; choose another name")
		case target.Host.Given() == target.Context.Given():
			c.Add(entry.Key.Pos, "a target has one of host and context")
		case target.Host.Given() && !targetHost().MatchString(target.Host.Value):
			c.Add(target.Host.Pos, "a target's host is like ssh://user@host or tcp://host:2376")
		default:
			c.checkName("a context", target.Context)
		}
	}
}
