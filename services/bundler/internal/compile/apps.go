package compile

import (
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
	"github.com/shipyard-dev/shipyard/services/bundler/internal/screen"
)

func (c *compiler) apps() map[string]project.App {
	apps := map[string]project.App{}
	for _, entry := range c.project.Config.Apps {
		apps[entry.Key.Value] = entry.Value
	}
	return apps
}

// codeDigest is what the CLI found for an agent's or an app's code, or "".
func (c *compiler) codeDigest(path string) string { return contentOf(c.files, path) }

func contentOf(files []*bundlerv1.SourceFile, path string) string {
	for _, file := range files {
		if file.GetPath() == path {
			return string(file.GetContent())
		}
	}
	return ""
}

func (c *compiler) frozenApp(name string) bundle.App {
	source, app := c.project.Config.App(name), c.project.Config.Runnable(name)
	app.CodeDigest, app.Database = c.codeDigest(codedigest.AppFile(name)), len(c.project.Config.Database.Schema) > 0
	if source.Node == nil {
		return app
	}
	c.checkName("an app", text{Pos: source.Node.Pos, Value: name})
	switch {
	case len(app.Command) == 0:
		c.Add(source.Node.Pos, "app %s needs a command", name)
	case app.Ready != "" && !strings.HasPrefix(app.Ready, "/"):
		c.Add(source.Ready.Pos, "ready is a path, such as /healthz")
	case app.Stdio && (app.Ready != "" || strings.HasPrefix(app.Settled, "/")):
		c.Add(source.Node.Pos, "app %s has a path, so it speaks HTTP; give its upstream the url that it has live", name)
	case app.Restart && len(app.Reset) > 0:
		c.Add(source.Node.Pos, "an app takes either reset or restart")
	}
	for _, entry := range source.Env {
		variable, value, _ := strings.Cut(entry.Value, "=")
		c.refuseSecret(entry.Pos, "variable "+variable, screen.Secret("", value))
	}
	for _, companion := range source.With {
		lookup(c, "app", companion, c.apps())
	}
	c.answers(source.Outside)
	return app
}

// checkApp makes sure that a tool or an agent can run in the app that it names.
func (c *compiler) checkApp(name text, overHTTP bool) {
	switch source, ok := lookup(c, "app", name, c.apps()); {
	case !ok:
	case overHTTP && !source.Ready.Given():
		c.Add(name.Pos, "app %s needs ready, a path that answers once it has started, to be reached over HTTP", name.Value)
	case len(source.Code) == 0:
		c.Add(name.Pos, "app %s needs code: its files or folders, or the file that pins its version, "+
			"so that the verdict can name what was tested", name.Value)
	}
}

func (c *compiler) appOf(t *tool) string { return c.project.Config.AppOf(t.Tool) }

// checkTwinApp checks a tool that has twin: {app: NAME}.
func (c *compiler) checkTwinApp(t *tool) {
	switch at := t.Twin.App.Pos; {
	case t.Proxy != nil:
		c.Add(at, "a proxied tool runs in its upstream's app; put app beside the upstream's url, and leave twin out")
	case !t.frozen.ReachesOutside():
		c.Add(at, "%s sends no request, so it has none to send to an app", t.Name.Value)
	case t.Script.Given() && len(t.AllowHosts) > 1:
		c.Add(at, "all requests of %s would go to the app, so it can have only one entry in allow_hosts", t.Name.Value)
	default:
		c.checkApp(t.Twin.App, true)
	}
}

// addApp puts an app in the bundle, after its companions.
func (b *targetBuilder) addApp(name string) *bundle.App {
	apps, at := &b.Bundle.Server.Apps, 0
	for _, name := range b.project.Config.WithCompanions(name) {
		if at = slices.IndexFunc(*apps, func(app bundle.App) bool { return app.Name == name }); at < 0 {
			at, *apps = len(*apps), append(*apps, b.frozenApp(name))
			b.Suite.Outside = append(b.Suite.Outside, b.answers(b.project.Config.App(name).Outside)...)
		}
	}
	return &(*apps)[at]
}
