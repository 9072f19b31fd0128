// Package twinpool leases twins: real Postgres databases that start as a project's schema and seed,
// say what was changed in them, and are reset by undoing it. Its Postgres is a disposable cache.
package twinpool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/cluster"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader"
)

// Config holds the pool's settings.
type Config struct {
	// PostgresURL is a superuser's, in a cluster that holds nothing else of value.
	PostgresURL string
	// MaxTwins bounds the twins of one template that are in use at once.
	MaxTwins int
	// DiskBytes bounds templates and slots together. A template in use always has one slot.
	DiskBytes int64
	// AllowExtensions names untrusted extensions that a schema may create.
	AllowExtensions []string
	// KeepAbandoned hands the twins that were leased when an earlier pool ended to the next lease of
	// their keys. Without it they are reset unchecked, which suits work that nobody resumes.
	KeepAbandoned bool
	// Wanted, if set, says whether anyone may still come for an abandoned twin.
	Wanted func(ctx context.Context, key string) bool
	// Standby is set where other pools may use the same Postgres. One leads at a time, and it is
	// called when this one has to wait.
	Standby func()
}

// A Pool implements the twin pool's API.
type Pool struct {
	twinv1.UnimplementedTwinPoolServiceServer
	cfg       Config
	files     *blobs.Store
	cluster   *cluster.Cluster
	roles     roleTurns
	sandboxes sandboxes

	// ctx and work cover what outlasts a request: cloning, resetting, building.
	ctx  context.Context
	stop context.CancelFunc
	work sync.WaitGroup

	// undropped has the names of the slots that could not be dropped yet.
	undropped sync.Map

	// evicting keeps a template from being dropped while it is built or opened.
	evicting sync.Mutex

	mu        sync.Mutex
	templates map[string]*templateEntry
	holds     map[string]*hold
}

// Open connects to the pool's Postgres, and returns once no other pool leads it.
func Open(ctx context.Context, cfg Config, files *blobs.Store) (*Pool, error) {
	if cfg.MaxTwins < 1 {
		return nil, fmt.Errorf("the most twins at once is %d, want 1 or more", cfg.MaxTwins)
	}
	c, err := cluster.Open(ctx, cfg.PostgresURL, cfg.Standby)
	if err != nil {
		return nil, err
	}
	p := &Pool{cfg: cfg, files: files, cluster: c, templates: map[string]*templateEntry{}, holds: map[string]*hold{}}
	p.ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	if cfg.KeepAbandoned {
		if err := p.resume(ctx); err != nil {
			p.Close()
			return nil, fmt.Errorf("resume the abandoned twins: %w", err)
		}
	}
	p.work.Go(p.tidy)
	return p, nil
}

// Run returns when ctx ends, or with an error once another pool has taken the Postgres over.
func (p *Pool) Run(ctx context.Context) error { return p.cluster.KeepLead(ctx) }

// ID names the pool's Postgres. It changes when that is made anew.
func (p *Pool) ID() string { return p.cluster.ID }

// Locate returns the ID.
func (p *Pool) Locate(context.Context, *twinv1.LocateRequest) (*twinv1.LocateResponse, error) {
	return &twinv1.LocateResponse{Twins: p.ID()}, nil
}

// Interrupt cancels the pool's queries, so that its gRPC server can stop at once.
func (p *Pool) Interrupt() { p.stop() }

// Close ends the pool's work and connections. Stop its gRPC server first.
func (p *Pool) Close() {
	p.stop()
	p.work.Wait()
	for _, h := range p.holds {
		if h.slot != nil {
			h.slot.close()
		}
	}
	p.cool(time.Now())
	p.cluster.Close()
}

// drop tries again later if Postgres is down. A slot that outlives the pool is reset or dropped when it is next opened.
func (p *Pool) drop(slot string) {
	if err := p.cluster.DropSlot(p.ctx, slot); err != nil {
		slog.Debug("dropping a twin failed", "slot", slot, "error", err)
		p.undropped.Store(slot, true)
	} else {
		p.undropped.Delete(slot)
	}
}

func (p *Pool) tidy() {
	ticker := time.NewTicker(idleLimit / 2)
	defer ticker.Stop()
	for often := time.Tick(unwantedEvery); ; {
		select {
		case <-often:
			p.freeUnwanted()
			for slot := range p.undropped.Range {
				p.drop(slot.(string))
			}
		case now := <-ticker.C:
			p.cool(now.Add(-idleLimit))
			p.reclaim(now.Add(-abandonedLimit))
			if err := p.markUsed(p.ctx); err != nil {
				slog.Debug("marking templates as used failed", "error", err)
			}
		case <-p.ctx.Done():
			return
		}
	}
}

// Prepare builds the database's template unless it is cached.
func (p *Pool) Prepare(ctx context.Context, request *twinv1.PrepareRequest) (*twinv1.PrepareResponse, error) {
	entry, err := p.use(ctx, request.GetDatabase())
	if failure, ok := errors.AsType[*loader.Failure](err); ok {
		return &twinv1.PrepareResponse{
			Failure: &twinv1.LoadFailure{Path: failure.Path, Line: int32(failure.Line), Message: failure.Message},
		}, nil
	}
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	defer p.done(entry)
	return &twinv1.PrepareResponse{Catalog: entry.stock.template.Catalog}, nil
}
