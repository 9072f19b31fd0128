package container

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// A container's own labels. It has its image's too.
const (
	labelProject = "dev.shipyard.project"
	labelServer  = "dev.shipyard.server"
	labelPort    = "dev.shipyard.port"
)

// The states of a container that exists.
const (
	Starting = registryv1.ContainerState_CONTAINER_STATE_STARTING
	Running  = registryv1.ContainerState_CONTAINER_STATE_RUNNING
	Stopped  = registryv1.ContainerState_CONTAINER_STATE_STOPPED
	Failed   = registryv1.ContainerState_CONTAINER_STATE_FAILED
)

// A Container is as docker inspect gives it.
type Container struct {
	ID, Name string
	Config   struct {
		Image  string
		Labels map[string]string
	}
	State struct {
		Status, Error string
		ExitCode      int
		OOMKilled     bool
	}
}

// Name is that of a server's container. A project's own dashes are doubled, so that no two servers share one.
func Name(project, server string) string {
	return "shipyard-" + strings.ReplaceAll(project, "-", "--") + "-" + server
}

// URL is where a server on that port is, on its engine's machine.
func URL(port string) string { return "http://127.0.0.1:" + port + "/mcp" }

// Server is the name of the server in it.
func (c *Container) Server() string { return c.Config.Labels[labelServer] }

// Table reads a label that holds JSON.
func (c *Container) Table(label string) (table map[string]string) {
	_ = json.Unmarshal([]byte(c.Config.Labels[label]), &table) // Without it, every source counts as changed.
	return table
}

// List returns a project's containers, or one server's. It goes by labels, so it never finds one that
// Shipyard did not start. One that a replacement set aside comes after the server's own.
func (e Engine) List(ctx context.Context, project, server string) (containers []*Container, err error) {
	args := []string{"ps", "--all", "--quiet", "--filter", "label=" + labelProject + "=" + project}
	if server != "" {
		args = append(args, "--filter", "label="+labelServer+"="+server)
	}
	out, err := e.run(ctx, command{}, args...)
	if ids := strings.Fields(out); err == nil && len(ids) > 0 {
		if out, err = e.run(ctx, command{}, append([]string{"inspect"}, ids...)...); err == nil {
			err = json.Unmarshal([]byte(out), &containers)
		}
	}
	slices.SortFunc(containers, func(a, b *Container) int {
		return cmp.Or(cmp.Compare(a.Server(), b.Server()), cmp.Compare(a.Name, b.Name))
	})
	return containers, err
}

// Describe works out a container's state. It asks a running server from inside, since its port is on
// the loopback of what may be another machine.
func (e Engine) Describe(ctx context.Context, c *Container) *registryv1.Container {
	labels, state := c.Config.Labels, c.State
	d := &registryv1.Container{
		Project: labels[labelProject], Name: c.Server(), BundleDigest: labels[bundle.LabelDigest], Image: c.Config.Image,
		Url: URL(labels[labelPort]),
	}
	switch {
	case state.Status == "running":
		out, err := e.run(ctx, command{}, "exec", c.ID, bundle.ImageBinary, "ready", "127.0.0.1:"+labels[labelPort])
		if d.State = Starting; err == nil {
			readReadiness(d, out)
		}
	case state.OOMKilled:
		d.State, d.Reason = Failed, "it ran out of memory"
	case state.Error != "":
		d.State, d.Reason = Failed, state.Error
	case state.Status == "created":
		d.State = Starting
	case state.Status == "paused":
		d.State, d.Reason = Stopped, "it is paused"
	// The last three are an interrupt, a kill and a request to end.
	case state.Status == "exited" && slices.Contains([]int{0, 130, 137, 143}, state.ExitCode):
		d.State = Stopped
	default:
		d.State, d.Reason = Failed, fmt.Sprintf("it exited with code %d", state.ExitCode)
		if last, err := e.Logs(ctx, c.ID, 1); err == nil && len(last) > 0 {
			d.Reason += ": " + strings.TrimPrefix(last[0], "shipyard: ")
		}
	}
	return d
}

// readReadiness takes the body of /readyz: after its first line, what is down or has changed.
func readReadiness(d *registryv1.Container, body string) {
	d.State = Running
	for _, line := range strings.Split(strings.TrimSpace(body), "\n")[1:] {
		if strings.HasPrefix(line, "upstream tool ") {
			d.Changed = append(d.Changed, line)
		} else {
			d.Unavailable = append(d.Unavailable, line)
		}
	}
}
