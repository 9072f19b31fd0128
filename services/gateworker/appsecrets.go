package gateworker

import (
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/app"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

// inherited has the values that the team's programs take from this machine.
func (k *loadedBundle) inherited() outbound.Secrets {
	var env []string
	for _, spec := range k.bundle.Server.Apps {
		env = append(env, spec.Env...)
	}
	if agent := k.bundle.ExternalAgent(); agent != nil {
		env = append(env, agent.External.Env...)
	}
	return app.Inherited(env)
}

func (c *appCall) Secrets() outbound.Secrets { return c.e.loaded.inherited() }

// hideInherited takes those values out of the result. It comes after grading, which needs the real requests and rows.
func (e *execution) hideInherited() {
	secrets := e.loaded.inherited()
	if len(secrets) == 0 {
		return
	}
	m := secrets.Masker()
	e.result.Interruption = m.Text(e.result.GetInterruption())
	for i, log := range e.result.GetLogs() {
		e.result.Logs[i] = m.Text(log)
	}
	for _, check := range e.result.GetChecks() {
		check.Expected, check.Actual = m.Text(check.GetExpected()), m.Text(check.GetActual())
	}
	for _, change := range e.result.GetChanges() {
		for _, cell := range slices.Concat(change.GetBefore().GetCells(), change.GetAfter().GetCells()) {
			if cell.Text != nil {
				cell.Text = new(m.Text(cell.GetText()))
			}
		}
	}
	for _, step := range e.result.GetTrace() {
		if model := step.GetModel(); model != nil {
			model.Text, model.Error = m.Text(model.GetText()), m.Text(model.GetError())
		}
		if call := step.GetCall(); call != nil {
			call.Arguments, call.Result, call.Shown = m.JSON(call.GetArguments()), m.JSON(call.GetResult()), m.JSON(call.GetShown())
			for _, request := range call.GetRequests() {
				request.Url, request.Body = m.Text(request.GetUrl()), m.Text(request.GetBody())
			}
		}
	}
}
