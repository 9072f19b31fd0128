package app

import (
	"context"
	"os"
)

// RunToEnd runs an app that does one job, such as migrating the database.
func (i *Instance) RunToEnd(ctx context.Context, name string) error {
	p := i.Program(name)
	p.variables = i.variablesOf(p)
	return p.run(ctx, p.spec.Command)
}

// run waits for a command and all that it starts.
func (p *Program) run(ctx context.Context, command []string) error {
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer nothing.Close()
	process, err := p.box.Start(p.variables.Expand(command...), p.variables.List(), [3]*os.File{nothing, p.log.File, p.log.File})
	if err != nil {
		return err
	}
	defer process.Kill()
	select {
	case <-process.Gone:
		return process.Err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
