// Package container drives a Docker engine through its command. It keeps nothing: what is known of a
// container is in its labels.
package container

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

const (
	// askLimit bounds a question to the engine, and actLimit a change, which may carry an image over a slow link.
	askLimit = 15 * time.Second
	actLimit = 15 * time.Minute
)

// An Engine is this machine's unless it has a host or a context.
type Engine struct{ Executable, Host, Context string }

func (e Engine) argv(args ...string) []string {
	argv := []string{cmp.Or(e.Executable, "docker")}
	if e.Host != "" {
		argv = append(argv, "--host="+e.Host)
	} else if e.Context != "" {
		argv = append(argv, "--context="+e.Context)
	}
	return append(argv, args...)
}

var plainWord = lazy.Regexp(`^[\w@%+=:,./-]+$`)

// Spell gives a command as a shell would take it.
func (e Engine) Spell(args ...string) string {
	words := e.argv(args...)
	for i, word := range words {
		if !plainWord().MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// A command has what goes to docker besides its arguments.
type command struct {
	limit time.Duration
	env   []string
	stdin io.Reader
	// merged keeps standard error in the output.
	merged bool
}

func (e Engine) run(ctx context.Context, c command, args ...string) (string, error) {
	limit := cmp.Or(c.limit, askLimit)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	argv := e.argv(args...)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var stdout, stderr bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), c.env...), c.stdin, &stdout, &stderr,
		time.Second
	if c.merged {
		cmd.Stderr = &stdout
	}
	switch err := cmd.Run(); {
	case err == nil:
		return stdout.String(), nil
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist):
		return "", fmt.Errorf("there is no %s; install Docker, or name its executable in SHIPYARD_DOCKER", argv[0])
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("docker %s gave no answer in %v", args[0], limit)
	default:
		return stdout.String(), fmt.Errorf(
			"docker %s: %.1000s",
			args[0],
			cmp.Or(strings.TrimSpace(stderr.String()), strings.TrimSpace(stdout.String()), err.Error()),
		)
	}
}

func (e Engine) act(ctx context.Context, args ...string) error {
	_, err := e.run(ctx, command{limit: actLimit}, args...)
	return err
}

// Info is what an engine says of itself.
type Info struct {
	ServerVersion, OperatingSystem, Architecture string
	SecurityOptions, ServerErrors                []string
	ClientInfo                                   struct{ Context string }
}

// Info fails if the engine does not answer.
func (e Engine) Info(ctx context.Context) (info Info, err error) {
	out, err := e.run(ctx, command{}, "info", "--format", "{{json .}}")
	_ = json.Unmarshal([]byte(out), &info) // Any other text leaves the version empty.
	if len(info.ServerErrors) > 0 {
		return info, errors.New(strings.Join(info.ServerErrors, "; "))
	}
	if err == nil && info.ServerVersion == "" {
		err = errors.New("docker info names no engine")
	}
	info.Architecture = cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[info.Architecture], info.Architecture)
	return info, err
}

// Address is the host or the context, be it the target's or the environment's.
func (e Engine) Address() string {
	return cmp.Or(e.Host, e.Context, os.Getenv("DOCKER_HOST"), os.Getenv("DOCKER_CONTEXT"))
}

// Named names the context that "docker context use" has chosen, unless it is plainly this machine's.
func (e Engine) Named(info Info) Engine {
	if current := info.ClientInfo.Context; e.Address() == "" && current != "default" && !info.isolated() {
		e.Context = current
	}
	return e
}

// Elsewhere reports whether the engine may be on another machine.
func (e Engine) Elsewhere() bool {
	return e.Address() != "" && e.Address() != "default" && !strings.HasPrefix(e.Address(), "unix://")
}

// InVM reports whether the engine's own network is not that of the machine that it seems to be on.
func (e Engine) InVM(info Info) bool {
	return info.isolated() || runtime.GOOS != "linux" && !e.Elsewhere()
}

func (info Info) isolated() bool {
	return strings.Contains(info.OperatingSystem, "Docker Desktop") ||
		slices.ContainsFunc(info.SecurityOptions, func(option string) bool { return strings.Contains(option, "rootless") })
}

// Load reads an image's archive.
func (e Engine) Load(ctx context.Context, archive io.Reader) error {
	_, err := e.run(ctx, command{limit: actLimit, stdin: archive}, "load")
	return err
}

// Logs returns a container's last lines.
func (e Engine) Logs(ctx context.Context, id string, lines int) ([]string, error) {
	out, err := e.run(ctx, command{merged: true}, "logs", "--tail", fmt.Sprint(lines), id)
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' }), err
}

// Stop keeps the container, and so its logs.
func (e Engine) Stop(ctx context.Context, id string) error { return e.act(ctx, "stop", id) }

// Remove also removes the container's image, unless something else uses it.
func (e Engine) Remove(ctx context.Context, c *Container) error {
	if err := errors.Join(e.Stop(ctx, c.ID), e.act(ctx, "rm", c.ID)); err != nil {
		return err
	}
	_ = e.act(ctx, "rmi", c.Config.Image)
	return nil
}
