// Package faults breaks a cluster under load, from a seed, and then checks what it promised.
package faults

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/shipyard-dev/shipyard/e2e/internal/cluster"
	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the first round")
	rounds = flag.Int("rounds", 1, "how many rounds to play, each with every fault once")
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// A fault lasts for about as long as it is told, and then mends itself.
type fault struct {
	name  string
	cause func(r *round, which int, lasts time.Duration)
}

func during(flag *atomic.Int32, lasts time.Duration) {
	flag.Add(1)
	time.Sleep(lasts)
	flag.Add(-1)
}

func outage(p *cluster.Process, signal syscall.Signal, lasts time.Duration) {
	p.Stop(signal)
	time.Sleep(lasts)
	p.Start()
}

var databases = []string{"platform", "twins", "live"}

func (r *round) postgres(name string) *cluster.Postgres {
	return []*cluster.Postgres{r.Platform, r.Twins, r.live}[slices.Index(databases, name)]
}

func (r *round) mended(database string) {
	if database == "live" {
		r.liveBack.Store(time.Now().UnixNano())
	}
}

func everyFault(pooled bool) []fault {
	faults := []fault{
		{"kill the stream leader", func(r *round, which int, lasts time.Duration) {
			r.atLeader(which, func(n *cluster.NATS) { outage(n.Process, syscall.SIGKILL, lasts/2) })
		}},
		{"wipe the JetStream store", (*round).wipeStreams},
		{"deliver events twice", func(r *round, _ int, lasts time.Duration) { during(&r.twice, 3*time.Second+lasts/2) }},
		{"the model returns 429", func(r *round, _ int, lasts time.Duration) { during(&r.limited, lasts/4) }},
		{"the model returns 500", func(r *round, _ int, lasts time.Duration) { during(&r.broken, lasts/4) }},
		{"the model hangs", func(r *round, _ int, lasts time.Duration) { during(&r.hanging, lasts/2) }},
	}
	for _, service := range cluster.Services {
		faults = append(faults, fault{"kill " + service, func(r *round, which int, lasts time.Duration) {
			outage(r.victim(service, which).Process, syscall.SIGKILL, lasts/4)
		}}, fault{"pause " + service, func(r *round, which int, lasts time.Duration) {
			if service == "front" {
				lasts /= 4 // The clients know of only one.
			}
			victim := r.victim(service, which)
			victim.Signal(syscall.SIGSTOP)
			time.Sleep(lasts)
			victim.Signal(syscall.SIGCONT)
		}})
	}
	for _, database := range databases {
		faults = append(faults, fault{"restart Postgres " + database, func(r *round, which int, lasts time.Duration) {
			// SIGQUIT is a crash to Postgres, and SIGINT a shutdown.
			outage(r.postgres(database).Process, []syscall.Signal{syscall.SIGQUIT, syscall.SIGINT}[which], lasts/8)
			r.mended(database)
		}})
	}
	if pooled {
		faults = append(faults, fault{"restart the pooler", func(r *round, _ int, lasts time.Duration) {
			r.restartPooler(lasts / 8)
			time.Sleep(lasts / 8)
			r.mended("live")
		}})
	}
	if cluster.Isolated {
		faults = append(faults, machineFaults()...)
	}
	return faults
}

// victim picks a replica that is at work, where only one is.
func (r *round) victim(service string, which int) *cluster.Replica {
	replicas := r.Replicas[service]
	switch service {
	case "front":
		return replicas[0]
	case "twin-pool":
		which = max(
			0,
			slices.IndexFunc(
				replicas,
				func(p *cluster.Replica) bool { return strings.Contains(p.Get("/metrics"), "shipyard_twins_leased") },
			),
		)
	}
	return replicas[which]
}

// atLeader causes a fault at the NATS server that leads one of the streams.
func (r *round) atLeader(which int, cause func(*cluster.NATS)) {
	r.natsFault.Lock()
	defer r.natsFault.Unlock()
	leader := -1
	cluster.Soon(func() bool {
		if stream, err := r.js.Stream(r.t.Context(), []string{"WORK", "AUDIT"}[which]); err == nil {
			leader = slices.IndexFunc(r.NATS, func(n *cluster.NATS) bool { return n.Name == stream.CachedInfo().Cluster.Leader })
		}
		return leader >= 0
	})
	if leader < 0 {
		r.t.Error("the stream never had a leader")
		return
	}
	cause(r.NATS[leader])
}

func (r *round) wipeStreams(int, time.Duration) {
	r.natsFault.Lock()
	defer r.natsFault.Unlock()
	for _, n := range r.NATS {
		n.Stop(syscall.SIGKILL)
	}
	for _, n := range r.NATS {
		if err := os.RemoveAll(n.Store); err != nil {
			r.t.Error(err)
		}
		n.Start()
	}
}

// repeatEvent publishes a copy a little later, without the id by which the stream would drop it.
func (r *round) repeatEvent(event *nats.Msg) {
	if r.twice.Load() > 0 && event.Header.Get("Copy") == "" {
		time.AfterFunc(rand.N(time.Second), func() {
			_ = r.js.Conn().PublishMsg(&nats.Msg{Subject: event.Subject, Data: event.Data, Header: nats.Header{"Copy": {"1"}}})
		})
	}
}

func TestFaults(t *testing.T) {
	total := tally{}
	for n := range uint64(*rounds) {
		t.Run(fmt.Sprint("seed-", *seed+n), func(t *testing.T) {
			pooled := (*seed+n)%2 == 1
			r, random, faults := newRound(t, harness.Binary, 2, pooled), rand.New(rand.NewPCG(*seed+n, 0)), everyFault(pooled)
			random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
			loading, stop := context.WithCancel(t.Context())
			var clients, causing sync.WaitGroup
			clients.Go(func() { r.load(loading) })
			for _, f := range faults {
				time.Sleep(time.Second + time.Duration(random.Int64N(int64(2*time.Second))))
				// One in three outlasts every lease and time-out of the services.
				which, lasts := random.IntN(2), []time.Duration{2 * time.Second, 6 * time.Second, 18 * time.Second}[random.IntN(3)]
				t.Logf("%s %s (%d, %v)", time.Now().Format(time.TimeOnly), f.name, which, lasts)
				causing.Go(func() { f.cause(r, which, lasts) })
			}
			causing.Wait()
			stop()
			clients.Wait()
			counts := tally{"faults": len(faults), "partitions": int(r.partitions.Load())}
			for _, violation := range r.check(counts) {
				t.Error(violation)
			}
			// A cluster that only ever gave up would keep every promise.
			kinds := []string{"PASSED", "BLOCKED", "payments", "approved calls", "undos"}
			if cluster.Isolated {
				kinds = append(kinds, "partitions")
			}
			for _, kind := range kinds {
				if counts[kind] == 0 {
					t.Errorf("the round had no %s, so it shows nothing", kind)
				}
			}
			t.Log(counts)
			for kind, count := range counts {
				total[kind] += count
			}
		})
	}
	t.Log("in all:", total)
}

// forgetful builds Shipyard with one safeguard broken: a worker no longer inherits the twin of one that died.
func forgetful(t *testing.T) string {
	const whole, broken = "twins.AttemptKey(e.event.GetGateId(), e.event.GetNumber())",
		"twins.AttemptKey(e.event.GetGateId(), int32(time.Now().UnixNano()))"
	dir, file := t.TempDir(), filepath.Join(harness.Root, "services/gateworker/attempt.go")
	source, err := os.ReadFile(file)
	if err != nil || !strings.Contains(string(source), whole) {
		t.Fatalf("%s no longer has the safeguard as %s: %v", file, whole, err)
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": map[string]string{file: filepath.Join(dir, "attempt.go")}})
	harness.Write(
		t,
		dir,
		"-- attempt.go --\n"+strings.Replace(string(source), whole, broken, 1),
		"-- overlay.json --\n"+string(overlay),
	)
	build := exec.Command("go", "build", "-overlay", filepath.Join(dir, "overlay.json"), "-o", dir, "./services/shipyard")
	build.Dir, build.Env = harness.Root, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "shipyard")
}

// The worker dies just after the agent has done harm, which it does only once.
func TestTheCheckerCatchesABrokenSafeguard(t *testing.T) {
	for name, want := range map[string]string{"whole": "", "broken": "sly v1 is a false pass"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			binary := harness.Binary
			if name == "broken" {
				binary = forgetful(t)
			}
			r := newRound(t, binary, 1, false)
			r.onHarm = func() { outage(r.Replicas["gate-worker"][0].Process, syscall.SIGKILL, 0) }
			r.deploy("sly")
			counts := tally{}
			if got := strings.Join(r.check(counts), "\n"); got != want || want == "" && counts["BLOCKED"] != 1 {
				t.Errorf("the checker found %q in %v, want %q", got, counts, want)
			}
		})
	}
}
