package report

import (
	"cmp"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// Plan shows what run would do.
func (p *Printer) Plan(plan *registryv1.RunPlan) {
	target := plan.GetTarget()
	p.Line(
		"%s on target %s, at %s",
		bold(plan.GetName()),
		strings.TrimSpace(target.GetName()+" "+target.GetAddress()),
		plan.GetUrl(),
	)
	if target.GetAnswers() {
		p.Lines("  Engine    ", target.GetDetail())
	}
	p.Lines("  Bundle    ", plan.GetBundleDigest())
	if plan.GetReplaces() != "" {
		p.Lines("  Replaces  ", "the container of "+plan.GetReplaces())
	}
	p.Lines("  Command   ", plan.GetCommand())
	for _, note := range plan.GetNotes() {
		p.Lines("  Note      ", note)
	}
	for _, blocker := range plan.GetBlockers() {
		p.Line("%s %s", red("Cannot run:"), blocker)
	}
}

// Containers shows each server's state, and what is wrong with it.
func (p *Printer) Containers(servers ...*registryv1.Container) {
	if len(servers) == 0 {
		p.Line("The project has no servers.")
	}
	for _, server := range servers {
		state, at := yellow(strings.TrimPrefix(server.GetState().String(), "CONTAINER_STATE_")), ""
		switch server.GetState() {
		case registryv1.ContainerState_CONTAINER_STATE_RUNNING:
			state, at = green(state.text), ", at "+server.GetUrl()
		case registryv1.ContainerState_CONTAINER_STATE_FAILED:
			state = red(state.text)
		}
		p.Line("%s is %s on target %s%s", bold(server.GetName()), state, cmp.Or(server.GetTarget(), "local"), at)
		if server.GetReason() != "" {
			p.Lines("  Reason       ", server.GetReason())
		}
		if len(server.GetUnavailable()) > 0 {
			p.Lines("  Unavailable  ", strings.Join(server.GetUnavailable(), "\n"))
		}
		if len(server.GetChanged()) > 0 {
			p.Lines("  Changed      ", strings.Join(server.GetChanged(), "\n"))
			p.Line("  To rebuild it and replace the container: shipyard run %s", server.GetName())
		}
	}
}

// Launched shows a container that was just started, and its token if that is new.
func (p *Printer) Launched(server *registryv1.Container, token string) {
	if p.Containers(server); token != "" && server.GetState() != registryv1.ContainerState_CONTAINER_STATE_FAILED {
		p.Line("Its token is %s", bold(token))
		p.Line("That is stored nowhere, and will not be shown again. For a client's settings: shipyard connect %s", server.GetName())
	}
}

// Targets lists Docker engines.
func (p *Printer) Targets(targets []*registryv1.Target) {
	table(p, "", "TARGET ADDRESS ANSWERS DETAIL", targets, func(t *registryv1.Target) []string {
		return []string{
			t.GetName(),
			cmp.Or(t.GetAddress(), "-"),
			map[bool]string{true: "yes", false: "no"}[t.GetAnswers()],
			t.GetDetail(),
		}
	})
}
