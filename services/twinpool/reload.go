package twinpool

import (
	"context"
	"maps"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/cluster"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader"
)

const (
	// A gate begins on rows that read the time no longer ago than this, which is what starting one may take.
	freshAtStart = 2 * time.Second
	// A gate that is under way moves to a new load after freshUnderWay, but spends at most a tenth of its time loading.
	freshUnderWay, loadShare = time.Minute, 10
	// A gate that has leased nothing for this long counts as new.
	gateForgotten = 10 * time.Minute
)

// reloads follows the loads of files that read the clock. It is guarded by the pool's lock.
type reloads struct {
	// latest names the load that leases get.
	latest string
	// gates has when each gate last leased.
	gates map[string]time.Time
}

// useFresh is use for a lease. It loads the files again if their rows have aged.
func (p *Pool) useFresh(ctx context.Context, open *twinv1.Open) (_ *templateEntry, err error) {
	first, err := p.use(ctx, open.GetDatabase())
	if err != nil {
		return nil, err
	}
	template := first.stock.template
	if clock := template.Loaded.Clock; !clock.ReadsDate && !clock.ReadsTime ||
		len(clock.Stamps) > 0 && open.GetIgnoresStamps() || twins.IsCheck(open.GetKey()) {
		return first, nil
	}
	defer p.done(first)
	asked := time.Now()
	name, underWay, err := p.latestLoad(ctx, first, twins.GateOf(open.GetKey()))
	if err != nil {
		return nil, err
	}
	defer func() {
		if err == nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			first.reloads.gates[twins.GateOf(open.GetKey())] = time.Now()
		}
	}()
	latest, err := p.useNamed(ctx, name, open.GetDatabase())
	if err != nil || !aged(latest.stock.template.Loaded.Clock, asked, underWay) {
		return latest, err
	}
	p.done(latest)
	p.mu.Lock()
	if first.reloads.latest == name {
		first.reloads.latest = cluster.ReloadName(template.Name)
	}
	name = first.reloads.latest
	p.mu.Unlock()
	return p.useNamed(ctx, name, open.GetDatabase())
}

// latestLoad also says whether the gate has had its first twin, since until then each of its leases needs a fresh load.
func (p *Pool) latestLoad(ctx context.Context, first *templateEntry, gate string) (name string, underWay bool, err error) {
	p.mu.Lock()
	known := first.reloads.latest != ""
	p.mu.Unlock()
	if !known {
		if name, err = p.cluster.LatestLoad(ctx, first.stock.template.Name); err != nil {
			return "", false, err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if first.reloads.latest == "" {
		first.reloads = reloads{latest: name, gates: map[string]time.Time{}}
	}
	maps.DeleteFunc(first.reloads.gates, func(_ string, at time.Time) bool { return time.Since(at) > gateForgotten })
	_, underWay = first.reloads.gates[gate]
	return first.reloads.latest, underWay, nil
}

func aged(clock loader.Clock, now time.Time, underWay bool) bool {
	limit := freshAtStart
	if underWay {
		limit = max(freshUnderWay, loadShare*clock.Ready.Sub(clock.Began))
	}
	return !now.Before(clock.Midnight) || clock.ReadsTime && now.Sub(clock.Ready) > limit
}

// superseded reports whether a template is a reload that a later one has replaced.
func (p *Pool) superseded(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for first, entry := range p.templates {
		if latest := entry.reloads.latest; latest != "" && cluster.Family(first) == cluster.Family(name) {
			return name != first && name != latest
		}
	}
	return false
}
