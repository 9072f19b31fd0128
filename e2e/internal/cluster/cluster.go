// Package cluster runs Shipyard as separate processes, on real Postgres and NATS servers that a test can kill.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// Services are what shipyard serve takes.
var Services = []string{
	"registry",
	"bundler",
	"gate-worker",
	"twin-pool",
	"model-router",
	"runner",
	"knowledge",
	"mcp-gateway",
	"dashboard",
	"front",
}

// A Cluster lasts until its test ends.
type Cluster struct {
	// URL is the first front's, and Home has the keys.
	URL, NATSURL, Home string
	// Binary and Variables are for the replicas that are added from now on.
	Binary          string
	Variables       []string
	Platform, Twins *Postgres
	NATS            []*NATS
	Replicas        map[string][]*Replica
	// API is the admin's.
	API  apiclient.API
	Conn *grpc.ClientConn

	t          testing.TB
	dir        string
	registries []string
	marked     int
}

// A Replica is one process of a service.
type Replica struct {
	*Process
	Ops string
}

// New starts what the services stand on, and none of them. SHIPYARD_KEEP_LOGS names a folder for the logs.
func New(t testing.TB, natsNodes int) *Cluster {
	c := &Cluster{
		t:          t,
		dir:        t.TempDir(),
		Binary:     harness.Binary,
		Replicas:   map[string][]*Replica{},
		registries: []string{FreeAddress(), FreeAddress()},
	}
	t.Cleanup(c.showLogs)
	c.Home, c.URL = c.path("home"), "http://"+FreeAddress()
	c.startNATS(natsNodes)
	c.Platform, c.Twins = c.Postgres("platform"), c.Postgres("twins", "fsync=off", "synchronous_commit=off", "jit=off")
	harness.Run(t, c.dir, "SHIPYARD_HOME="+c.Home, "key", "init").Want(t, 0)
	c.Variables = []string{
		"SHIPYARD_HOME=" + c.Home, "SHIPYARD_ADMIN_TOKEN=" + harness.AdminToken,
		"SHIPYARD_REGISTRY_ADDRESS=" + strings.Join(c.registries, ","), "SHIPYARD_PUBLIC_URL=" + c.URL,
		"SHIPYARD_NATS_URL=" + c.NATSURL, "SHIPYARD_DATABASE_URL=" + c.Platform.URL, "SHIPYARD_LEDGER_URL=" + c.Platform.URL,
		"SHIPYARD_TWINS_URL=" + c.Twins.URL,
		"SHIPYARD_MAX_DEPLOYS_PER_HOUR=100000",
	}
	var err error
	c.Conn, err = grpc.NewClient(
		strings.TrimPrefix(c.URL, "http://"),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(
			grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1, MaxDelay: 50 * time.Millisecond},
				MinConnectTimeout: 30 * time.Second,
			},
		),
	)
	c.check(err)
	t.Cleanup(func() { _ = c.Conn.Close() })
	c.API = apiclient.New(c.Conn, harness.AdminToken)
	return c
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) check(err error) {
	if c.t.Helper(); err != nil {
		c.t.Fatal(err)
	}
}

func (c *Cluster) showLogs() {
	logs, _ := filepath.Glob(c.path("*.log"))
	for _, log := range logs {
		text, _ := os.ReadFile(log)
		if keep := os.Getenv("SHIPYARD_KEEP_LOGS"); keep != "" {
			keep = filepath.Join(keep, c.t.Name())
			c.check(errors.Join(os.MkdirAll(keep, 0o755), os.WriteFile(filepath.Join(keep, filepath.Base(log)), text, 0o644)))
		} else if c.t.Failed() {
			c.t.Logf("the end of %s:\n%s", filepath.Base(log), text[max(0, len(text)-1500):])
		}
	}
}

// Add starts one more replica. All but the first registries and front take another port in each life.
func (c *Cluster) Add(service string, variables ...string) *Replica {
	n, listen := len(c.Replicas[service]), "127.0.0.1:0"
	if service == "registry" && n < len(c.registries) {
		listen = c.registries[n]
	} else if service == "front" && n == 0 {
		listen = strings.TrimPrefix(c.URL, "http://")
	}
	r, binary := &Replica{Ops: FreeAddress()}, c.Binary
	env := slices.Concat(harness.Env, c.Variables, variables)
	r.Process = c.spawn(fmt.Sprint(service, "-", n), syscall.SIGKILL, func() *exec.Cmd {
		cmd := exec.Command(binary, "serve", service, "--listen", listen, "--ops-listen", r.Ops)
		cmd.Dir, cmd.Env = c.dir, env
		return cmd
	})
	c.Replicas[service] = append(c.Replicas[service], r)
	return r
}

// Start brings every service up to so many replicas, all at once, and waits for them.
func (c *Cluster) Start(replicas int) {
	for _, service := range Services {
		for len(c.Replicas[service]) < replicas {
			c.Add(service)
		}
	}
	c.AwaitReady()
}

// AwaitReady returns once every replica says that it is ready, and the registry agrees.
func (c *Cluster) AwaitReady() {
	c.t.Helper()
	for _, replicas := range c.Replicas {
		for _, r := range replicas {
			Eventually(c.t, r.Name+" is ready", func() bool { return r.Get("/readyz") == "ready\n" })
		}
	}
	Eventually(c.t, "every service is listed as ready", func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), 5*time.Second)
		defer cancel()
		state, err := c.API.ListServices(ctx, &registryv1.ListServicesRequest{})
		return err == nil && !slices.ContainsFunc(state.GetServices(), func(s *registryv1.ServiceStatus) bool {
			return s.GetReady() == 0 || s.GetName() != "twin-pool" && int(s.GetReady()) != len(c.Replicas[s.GetName()])
		}) && !slices.ContainsFunc(state.GetDependencies(), func(d *registryv1.Dependency) bool { return !d.GetOk() })
	})
}

// Run runs a command against the cluster, as its admin.
func (c *Cluster) Run(dir string, args ...string) harness.Outcome {
	c.t.Helper()
	return harness.Run(
		c.t,
		cmp.Or(dir, c.dir),
		append([]string{"SHIPYARD_URL=" + c.URL, "SHIPYARD_TOKEN=" + harness.AdminToken}, args...)...)
}

// Get asks the replica's port for operations. It returns "" if there is no answer.
func (r *Replica) Get(path string) string {
	request, _ := http.NewRequest(http.MethodGet, "http://"+r.Ops+path, nil)
	request.Header.Set("Authorization", "Bearer "+harness.AdminToken)
	response, err := (&http.Client{Timeout: 5 * time.Second}).Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

// Metric adds up the series that start with a name and hold each label.
func (r *Replica) Metric(name string, labels ...string) (sum float64) {
	for line := range strings.Lines(r.Get("/metrics")) {
		if strings.HasPrefix(line, name) &&
			!slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			sum += value
		}
	}
	return sum
}

// Soon reports whether something comes to hold within two minutes.
func Soon(holds func() bool) bool {
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Eventually fails the test unless Soon.
func Eventually(t testing.TB, what string, holds func() bool) {
	if t.Helper(); !Soon(holds) {
		t.Fatalf("gave up waiting until %s", what)
	}
}
