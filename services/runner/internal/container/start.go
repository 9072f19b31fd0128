package container

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

const (
	// HostName is the engine's machine, as a container on a bridge network knows it.
	HostName = "host.docker.internal"

	startLimit = time.Minute
	pollEvery  = 200 * time.Millisecond
)

// A Spec is a container to start.
type Spec struct {
	Project, Server, Image string
	Port                   int
	HostNetwork            bool
	// RewriteLoopback sends what the server addresses to loopback to the engine's machine.
	RewriteLoopback bool
	// Env reaches docker through its environment, and never its command line.
	Env map[string]string
}

// Args are those of docker.
func (s Spec) Args() []string {
	port := fmt.Sprint(s.Port)
	args := []string{
		"run", "--detach", "--name", Name(s.Project, s.Server), "--pull", "never", "--restart", "unless-stopped",
		"--read-only", "--cap-drop", "ALL", "--security-opt", "no-new-privileges",
		// The volume outlasts the container, so that the next one knows what this one has done.
		"--volume", Name(s.Project, s.Server) + ":" + bundle.ImageState,
		"--label", labelProject + "=" + s.Project, "--label", labelServer + "=" + s.Server, "--label", labelPort + "=" + port,
	}
	listen := "127.0.0.1:" + port
	if s.HostNetwork {
		args = append(args, "--network", "host")
	} else {
		args, listen = append(args, "--publish", listen+":"+port), "0.0.0.0:"+port
	}
	if s.RewriteLoopback {
		args = append(args, "--add-host", HostName+":host-gateway", "--env", "SHIPYARD_LOOPBACK_HOST="+HostName)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		args = append(args, "--env", name)
	}
	return append(args, s.Image, "run-bundle", "/bundle", "--listen", listen)
}

// Replace starts a container whose image is loaded, and waits until it serves. If it fails, the last
// one is put back if that was running, and otherwise the failed one is kept for its logs.
func (e Engine) Replace(ctx context.Context, s Spec) (*registryv1.Container, error) {
	old, err := e.List(ctx, s.Project, s.Server)
	if err != nil {
		return nil, err
	}
	// An interrupt must not leave the server set aside.
	lasting, name := context.WithoutCancel(ctx), Name(s.Project, s.Server)
	for _, c := range old {
		// A name that cannot be changed must not cost the server that is running.
		if err := e.rename(lasting, c, fmt.Sprintf("%s.was-%.12s", name, c.ID)); err != nil {
			return nil, err
		}
		if err := e.Stop(lasting, c.ID); err != nil {
			return nil, err
		}
	}
	started, now, err := e.start(ctx, s, old)
	if err == nil && now.GetState() == Running || len(old) == 0 || old[0].State.Status != "running" {
		for _, c := range old {
			err = errors.Join(err, e.Remove(lasting, c))
		}
		if started != nil && now.GetState() == Failed {
			err = errors.Join(err, e.Stop(lasting, started.ID)) // Or Docker would go on restarting it.
		}
		return now, err
	}
	var undoing error
	if started != nil {
		undoing = e.Remove(lasting, started)
	}
	if undoing = errors.Join(
		undoing,
		e.act(lasting, "rename", old[0].ID, name),
		e.act(lasting, "start", old[0].ID),
	); undoing != nil {
		return nil, errors.Join(
			err,
			fmt.Errorf("the new container did not start (%s), and the last one could not be put back: %w", now.GetReason(), undoing),
		)
	}
	if err == nil {
		now.State, now.Reason = Failed, now.GetReason()+"; the last container was put back"
	}
	return now, err
}

func (e Engine) rename(ctx context.Context, c *Container, name string) error {
	if c.Name == "/"+name {
		return nil
	}
	return e.act(ctx, "rename", c.ID, name)
}

func (e Engine) start(ctx context.Context, s Spec, old []*Container) (*Container, *registryv1.Container, error) {
	c := command{limit: actLimit}
	for name, value := range s.Env {
		c.env = append(c.env, name+"="+value)
	}
	// A refused start can still leave a container, which says why.
	_, refusal := e.run(context.WithoutCancel(ctx), c, s.Args()...)
	return e.await(ctx, s, old, refusal)
}

// Resume starts a stopped container again, and waits until it serves.
func (e Engine) Resume(ctx context.Context, c *Container) (*registryv1.Container, error) {
	lasting := context.WithoutCancel(ctx)
	_, now, err := e.await(
		ctx,
		Spec{Project: c.Config.Labels[labelProject], Server: c.Server()},
		nil,
		e.act(lasting, "start", c.ID),
	)
	if now.GetState() == Failed {
		err = errors.Join(err, e.Stop(lasting, c.ID)) // Or Docker would go on restarting it.
	}
	return now, err
}

// await waits for the server's container that is not one of the old ones to serve or fail.
func (e Engine) await(ctx context.Context, s Spec, old []*Container, refusal error) (*Container, *registryv1.Container, error) {
	lasting := context.WithoutCancel(ctx)
	for deadline := time.Now().Add(startLimit); ; time.Sleep(pollEvery) {
		all, err := e.List(lasting, s.Project, s.Server)
		all = slices.DeleteFunc(all, func(c *Container) bool {
			return slices.ContainsFunc(old, func(o *Container) bool { return o.ID == c.ID })
		})
		if err != nil || len(all) == 0 {
			return nil, nil, errors.Join(errors.New("the container was not started"), refusal, err)
		}
		now := e.Describe(lasting, all[0])
		switch {
		case refusal != nil && now.GetState() != Failed:
			now.State, now.Reason = Failed, refusal.Error()
		case now.GetState() == Starting && ctx.Err() == nil && time.Now().Before(deadline):
			continue
		case now.GetState() == Starting:
			now.Reason = "it is not serving yet"
		}
		return all[0], now, nil
	}
}
