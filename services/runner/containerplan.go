package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/infra/loopback"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/services/runner/internal/container"
)

const (
	approverVariable     = "SHIPYARD_APPROVER_TOKEN"
	approverHashVariable = approverVariable + "_SHA256"
)

// containerSettings are Shipyard's own variables that a container gets, if they are granted by name.
var containerSettings = []string{
	"SHIPYARD_CALLER", "SHIPYARD_MCP_SPEAKS_FOR_CALLERS", "SHIPYARD_STATUS_PAGE", "SHIPYARD_PROBE_INTERVAL",
	"SHIPYARD_RUN_WINDOW", "SHIPYARD_MCP_SESSION_IDLE", "SHIPYARD_LOG",
	"SHIPYARD_BUDGET_USD", "SHIPYARD_MODEL_TIMEOUT", "SHIPYARD_MODEL_CONCURRENCY", "SHIPYARD_MODEL_RPM",
	"SHIPYARD_MODEL_TPM", "SHIPYARD_APPROVAL_TTL", approverHashVariable,
}

// A plan is what a person is shown, and what carries it out.
type plan struct {
	*registryv1.RunPlan
	bundle *bundle.Bundle
	engine container.Engine
	spec   container.Spec
	// last is the container that would be replaced, or nil.
	last *container.Container
}

func (p *plan) block(format string, args ...any) {
	p.Blockers = append(p.Blockers, fmt.Sprintf(format, args...))
}

func (p *plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (c *Containers) plan(ctx context.Context, request *runnerv1.StartRequest) (*plan, error) {
	berth, options, digest := request.GetBerth(), request.GetOptions(), request.GetBundleDigest()
	b, err := bundle.FilesOf(request.GetFiles()).Open()
	if err != nil {
		return nil, err
	}
	if b.Server.Transport == "stdio" {
		return nil, status.Errorf(
			codes.InvalidArgument,
			"%s speaks only stdio, so its client starts it; see: shipyard connect %[1]s",
			berth.GetName(),
		)
	}
	stream, err := c.Images.Build(ctx, &bundlerv1.BuildRequest{Project: berth.GetProject(), Files: request.GetFiles()})
	var built *bundlerv1.BuildResponse
	if err == nil {
		built, err = stream.Recv()
	}
	if err != nil {
		return nil, err
	}
	p := &plan{bundle: b, engine: c.engine(berth.GetTarget()), spec: container.Spec{
		Project: berth.GetProject(), Server: berth.GetName(), Port: cmp.Or(int(options.GetPort()), b.Server.Port),
		// A tag that another bundle could take meanwhile might start that one.
		Image: fmt.Sprintf("%s-%.12s", built.GetImage().GetReference(), strings.TrimPrefix(digest, "sha256:")),
		Env: map[string]string{
			"SHIPYARD_TRUSTED_KEY": request.GetTrustedKey(), tokenHashVariable: options.GetTokenSha256(),
			"SHIPYARD_STATE": bundle.ImageState,
		},
	}}
	p.RunPlan = &registryv1.RunPlan{
		Project:      p.spec.Project,
		Name:         p.spec.Server,
		BundleDigest: digest,
		Image:        p.spec.Image,
		Url:          container.URL(fmt.Sprint(p.spec.Port)),
	}
	info, err := c.planEngine(ctx, p, berth.GetTarget(), built.GetImage().GetArchitecture())
	if err != nil {
		return nil, err
	}
	c.planVariables(p)
	c.planSignIn(p)
	c.planModels(ctx, p)
	p.planNetwork(info, options.GetNetwork())
	p.Command = p.engine.Spell(p.spec.Args()...)
	p.Digest = blobs.Digest([]byte(p.GetCommand() + "\n" + digest + "\n" + p.GetReplaces()))
	return p, nil
}

func (c *Containers) planEngine(
	ctx context.Context,
	p *plan,
	target *bundlerv1.DockerTarget,
	architecture string,
) (info container.Info, err error) {
	if p.Target, info = c.ping(ctx, target); !p.GetTarget().GetAnswers() {
		p.block("the engine of target %s does not answer: %s", target.GetName(), p.GetTarget().GetDetail())
		return info, nil
	}
	if p.engine = p.engine.Named(info); info.Architecture != architecture {
		p.block(
			"the engine is on %s, and the binary is for %s; build one with CGO_ENABLED=0 GOOS=linux GOARCH=%[1]s, and name it in SHIPYARD_LINUX_BINARY",
			info.Architecture,
			architecture,
		)
	}
	if strings.HasPrefix(p.engine.Address(), "tcp://") && os.Getenv("DOCKER_TLS_VERIFY") == "" {
		p.note(
			"the variables' values travel to %s unencrypted; set DOCKER_TLS_VERIFY and DOCKER_CERT_PATH, or use ssh://",
			p.engine.Address(),
		)
	}
	if p.engine.Elsewhere() {
		p.note(
			"the port is on the loopback of the engine's machine; from another, use a tunnel such as: ssh -L %d:127.0.0.1:%[1]d HOST",
			p.spec.Port,
		)
	}
	found, err := p.engine.List(ctx, p.spec.Project, p.spec.Server)
	if len(found) > 0 {
		p.last, p.Replaces = found[0], found[0].Config.Labels[bundle.LabelDigest]
	}
	return info, err
}

// planVariables gives the container only what its project is granted, a model's key included.
func (c *Containers) planVariables(p *plan) {
	take := func(name string, required bool) bool {
		value := c.Grants.Lookup(p.spec.Project, name)
		if value != "" {
			p.spec.Env[name] = value
		} else if required && !slices.Contains(p.GetMissingVariables(), name) {
			p.MissingVariables = append(p.MissingVariables, name)
		}
		return value != ""
	}
	requires := p.bundle.Requirements()
	for _, variable := range requires.Variables {
		take(variable.Name, variable.Required)
	}
	if token := strings.TrimSpace(c.Grants.Lookup(p.spec.Project, approverVariable)); token != "" {
		p.spec.Env[approverHashVariable] = apiclient.HashServerToken(token)
	}
	for _, name := range containerSettings {
		take(name, false)
	}
	for _, model := range requires.Models {
		names, reachable := modelname.Variables(model), strings.HasPrefix(model, "ollama/")
		for _, name := range names {
			// Without one that the gate had, the container would reach another endpoint than was tested.
			reachable = take(name, os.Getenv(name) != "") || reachable
		}
		if !reachable && len(names) > 0 {
			take(names[0], true)
		}
	}
	if missing := p.GetMissingVariables(); len(missing) > 0 {
		p.block(
			"it needs %s; set that, and on a server also start up with --grant %s=%s",
			strings.Join(missing, " and "),
			p.spec.Project,
			strings.Join(missing, ","),
		)
	}
}

// addressed finds the host in a URL, in host:port, and in the settings of a Postgres connection.
var addressed = lazy.Regexp(`(?:^|://|@|\bhost(?:addr)?=)(\[[^\]]*\]|[\w.-]+)`)

// onLoopback names the dependencies that are there.
func (p *plan) onLoopback() (names []string) {
	scope := outbound.Scope{Lookup: func(name string) string { return p.spec.Env[name] }}
	check := func(what string, addresses ...string) {
		for _, address := range addresses {
			if expanded, err := scope.Expand(address); err == nil {
				address = expanded
			}
			for _, match := range addressed().FindAllStringSubmatch(address, -1) {
				if loopback.Is(strings.Trim(match[1], "[]")) && !slices.Contains(names, what) {
					names = append(names, what)
				}
			}
		}
	}
	check("the database", p.bundle.LiveURL())
	check("the sign-in provider", p.spec.Env[issuerVariable])
	for _, upstream := range p.bundle.Upstreams {
		check("upstream "+upstream.Name, upstream.URL)
	}
	for _, tool := range p.bundle.Tools {
		if check("tool "+tool.Name, tool.AllowHosts...); tool.HTTP != nil {
			check("tool "+tool.Name, tool.HTTP.URL)
		}
		for _, value := range tool.Variables {
			check("tool "+tool.Name, value)
		}
	}
	for _, model := range p.bundle.Requirements().Models {
		for _, name := range modelname.Variables(model) {
			value := p.spec.Env[name]
			if name == "OLLAMA_HOST" && (value == "" || strings.HasPrefix(value, ":")) {
				value = "localhost"
			}
			check("model "+model, value)
		}
	}
	return names
}

func (p *plan) planNetwork(info container.Info, network string) {
	local, inVM := strings.Join(p.onLoopback(), ", "), p.engine.InVM(info)
	p.spec.HostNetwork = network == "host" || network == "" && local != "" && !inVM && !p.engine.Elsewhere()
	p.spec.RewriteLoopback = local != "" && !p.spec.HostNetwork
	switch {
	case p.spec.HostNetwork && local != "":
		p.note("it shares the network of the engine's machine, to reach what is on loopback there: %s", local)
	case p.spec.RewriteLoopback && strings.Contains(info.OperatingSystem, "Docker Desktop"):
		p.note("loopback is rewritten to %s, for: %s", container.HostName, local)
	case p.spec.RewriteLoopback:
		p.note(
			"loopback is rewritten to %s, the engine's machine, for: %s. A service that listens only on loopback there cannot be reached from a bridge network; "+
				"have it listen on the bridge's address too, or choose the host network",
			container.HostName,
			local,
		)
	}
}
