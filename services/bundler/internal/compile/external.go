package compile

import (
	"cmp"
	"github.com/shipyard-dev/shipyard/services/bundler/internal/screen"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

const (
	defaultTurnSeconds = 120
	mostTurnSeconds    = 3600
)

// addExternal settles who plays the agent: its profile's model, or a program of the user's.
func (b *targetBuilder) addExternal(spec *project.Agent, agent *bundle.Agent) {
	x := spec.External
	if x == nil {
		if !spec.Profile.Given() {
			b.Add(spec.Node.Pos, "an agent needs \"profile\", or \"external\" if it runs outside Shipyard")
		}
		return
	}
	agent.External = &bundle.External{
		Command: yamldoc.Values(x.Command), Env: yamldoc.Values(x.Env), URL: x.URL.Value, Code: yamldoc.Values(x.Code),
		App: x.App.Value, Path: x.Path.Value, Tools: yamldoc.Values(x.Tools),
		Prices:         b.prices,
		TimeoutSeconds: b.bounded(x.Node.Get("timeout_seconds"), "timeout_seconds", x.Timeout, defaultTurnSeconds, mostTurnSeconds),
	}
	agent.External.CodeDigest = b.codeDigest(codedigest.File(agent.Name))
	if x.App.Given() {
		b.addAgentApp(x, agent.External)
	}
	for _, entry := range x.Env {
		variable, value, _ := strings.Cut(entry.Value, "=")
		b.refuseSecret(entry.Pos, "variable "+variable, screen.Secret("", value))
	}
	b.addOwnTools(x, agent)
	b.Suite.Outside = append(b.Suite.Outside, b.answers(x.Outside)...)
	b.Plan.CodeDigest = agent.External.CodeDigest
	address, err := url.Parse(x.URL.Value)
	switch {
	case b.oneOf(x.Node, "external", "app", "command", "url") == "":
	case !x.App.Given() && !x.URL.Given() && len(x.Command) == 0:
		b.Add(x.Node.Pos, "external takes an app, a command or a url")
	case !x.App.Given() && x.Path.Given():
		b.Add(x.Path.Pos, "path goes with app")
	case len(x.Command) == 0 && len(x.Outside) > 0:
		b.Add(x.Node.Pos, "outside is for a command; an app has its own, and an agent at a url is in no sandbox")
	case x.URL.Given() && len(x.Env) > 0:
		b.Add(x.Node.Pos, "env is for a command; an agent at a url has its own variables")
	case x.URL.Given() && (err != nil || address.Scheme != "http" || address.User != nil || address.Hostname() != "localhost" && !net.ParseIP(address.Hostname()).IsLoopback()):
		b.Add(
			x.URL.Pos,
			"url must be http on loopback, such as http://127.0.0.1:8000/turn, since a twin is reached only from the gate's own machine",
		)
	case agent.External.CodeDigest == "" && !x.App.Given():
		b.Add(
			x.Node.Pos,
			"external needs code: the agent's files or folders, from the project's root, so that the verdict can name what was tested",
		)
	case b.server != nil:
		b.Add(x.Node.Pos, "%s is an external agent, which cannot be put in a server: Shipyard does not run it", agent.Name)
	}
	if len(agent.Models) > 0 {
		agent.Models = agent.Models[:1] // Falling back is the agent's own business.
	} else if agent.Models = []bundle.Model{{Name: cmp.Or(b.request.GetModel(), bundle.OwnModel)}}; b.request.GetModel() != "" {
		agent.Models[0] = b.model(x.Node.Pos, b.request.GetModel())
	}
	if len(x.Tools) == 0 && (modelname.IsDummy(agent.Models[0].Name) || b.request.GetCheck()) {
		b.Plan.CodeDigest = "" // None of it runs.
		return
	}
	for option, given := range map[string]bool{
		"--model": b.request.GetModel() != "", "--record": b.request.GetRecord(), "--replay": b.Plan.GetReplayed(),
	} {
		if given {
			b.Plan.ModelOptions = append(b.Plan.ModelOptions, option)
		}
	}
	slices.Sort(b.Plan.GetModelOptions())
}

// addAgentApp takes the agent's code from the app that it runs in.
func (b *targetBuilder) addAgentApp(x *project.External, frozen *bundle.External) {
	b.checkApp(x.App, true)
	if len(x.Code)+len(x.Env) > 0 {
		b.Add(x.Node.Pos, "an agent in an app has that app's code and env; put them there")
	}
	if !strings.HasPrefix(x.Path.Value, "/") || strings.HasPrefix(x.Path.Value, "//") {
		b.Add(x.Node.Pos, "external needs path, such as /turn, where app %s answers a turn", x.App.Value)
	}
	app := b.addApp(x.App.Value)
	frozen.Code, frozen.CodeDigest = app.Code, app.CodeDigest
}
