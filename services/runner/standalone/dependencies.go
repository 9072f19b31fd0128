package standalone

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/postgres/livedb"
)

const (
	probeLimit = 15 * time.Second
	// startLimit is how long a dependency that hangs can delay the start.
	startLimit = 3 * time.Second
	// probePause keeps failing calls from turning into a flood of probes.
	probePause = time.Second
)

// A finding is what a probe saw.
type finding struct {
	// down is nil if the dependency can be used.
	down error
	// refuses means that it answered, and is not what was gated. That stops a start.
	refuses bool
	drift   []string
	// digest is a model's.
	digest string
}

// A dependency is something outside the process, without which some tools leave the list.
type dependency struct {
	kind, name string
	probe      func(context.Context) finding
	latest     atomic.Pointer[finding]
	doubted    chan struct{}
}

func (s *Server) dependOn(kind, name string, probe func(context.Context) finding) *dependency {
	d := &dependency{kind: kind, name: name, probe: probe, doubted: make(chan struct{}, 1)}
	d.latest.Store(&finding{down: errors.New(d.String() + " has not answered yet")})
	s.dependencies = append(s.dependencies, d)
	return d
}

func (d *dependency) String() string {
	if d.kind == d.name {
		return d.name
	}
	return d.kind + " " + d.name
}

func (d *dependency) down() error { return d.latest.Load().down }

// doubt brings the next probe forward.
func (d *dependency) doubt() {
	select {
	case d.doubted <- struct{}{}:
	default:
	}
}

// watchDependencies probes them until ctx ends. It returns once each has been seen, or has had its time.
func (s *Server) watchDependencies(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	seen := make([]chan struct{}, len(s.dependencies))
	for i, d := range s.dependencies {
		seen[i] = make(chan struct{}, 1)
		go s.watch(ctx, d, seen[i])
	}
	for i, d := range s.dependencies {
		select {
		case <-seen[i]:
		case <-waiting.Done():
		}
		if found := d.latest.Load(); found.refuses {
			return found.down
		}
	}
	return nil
}

func (s *Server) watch(ctx context.Context, d *dependency, seen chan<- struct{}) {
	for {
		limited, cancel := context.WithTimeout(ctx, probeLimit)
		found := d.probe(limited)
		if cancel(); ctx.Err() != nil {
			return
		}
		s.audit.noteChange(d, d.latest.Swap(&found), &found, seen != nil)
		if s.announce(); seen != nil {
			close(seen)
			seen = nil
		}
		if d.kind == "database" && found.down != nil && !found.refuses {
			sleep(ctx, min(livedb.RetryPause, s.ProbeEvery), nil)
			continue
		}
		pause := min(probePause, s.ProbeEvery)
		sleep(ctx, pause, nil)
		sleep(ctx, s.ProbeEvery-pause, d.doubted)
	}
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
}
