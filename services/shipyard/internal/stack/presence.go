package stack

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/infra/version"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/mesh"
)

const announceEvery = time.Second

// A presence is what the registry is told about this process's services.
type presence struct {
	tell    func(context.Context, *registryv1.AnnounceRequest) error
	changed chan struct{}

	mu   sync.Mutex
	news *registryv1.AnnounceRequest
	// heard means that a registry has taken an announcement.
	heard bool
}

func newPresence(services []string, address string, tell func(context.Context, *registryv1.AnnounceRequest) error) *presence {
	p := &presence{tell: tell, changed: make(chan struct{}, 1), news: &registryv1.AnnounceRequest{}}
	process := strings.ToLower(rand.Text()[:8])
	for _, name := range services {
		p.news.Replicas = append(p.news.Replicas, &registryv1.Replica{
			Id: name + "-" + process, Service: name, State: registryv1.ReplicaState_REPLICA_STATE_STARTING, Address: address,
			Version: version.Version, StartedAt: timestamppb.Now(),
		})
	}
	return p
}

// change edits one service's replica, or all if service is empty.
func (p *presence) change(service string, edit func(*registryv1.Replica)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, replica := range p.news.GetReplicas() {
		if service == "" || service == replica.GetService() {
			edit(replica)
		}
	}
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func (p *presence) become(state registryv1.ReplicaState) {
	p.change("", func(r *registryv1.Replica) { r.State = state })
}

// sound does not wait for a registry to have heard of a registry, since it may be found only once it is sound.
func (p *presence) sound() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.news.GetReplicas()[0]
	return (p.heard || own.GetService() == mesh.Registry) &&
		(own.GetState() == registryv1.ReplicaState_REPLICA_STATE_READY || own.GetState() == registryv1.ReplicaState_REPLICA_STATE_STANDBY)
}

func (p *presence) announce(ctx context.Context) error {
	p.mu.Lock()
	news := proto.CloneOf(p.news)
	p.mu.Unlock()
	err := p.tell(ctx, news)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard = p.heard || err == nil
	return err
}

func (p *presence) keepUp(ctx context.Context) error {
	for failures := 0; ; {
		select {
		case <-p.changed:
		case <-time.After(announceEvery):
		case <-ctx.Done():
			return nil
		}
		if err := p.announce(ctx); err == nil {
			failures = 0
		} else if failures++; failures%10 == 3 && ctx.Err() == nil {
			slog.Warn("this replica could not announce itself", "error", err)
		}
	}
}
