package twinpool

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/journal"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/cluster"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader"
)

// mostTemplates keeps a run of schema edits from filling the disk budget with dead templates.
const mostTemplates = 16

var errOverBudget = errors.New("the twins' disk budget is used up")

// A templateEntry is a template that this process has opened, or is opening.
type templateEntry struct {
	// ready is closed once stock or err is set.
	ready chan struct{}
	stock *stock
	err   error
	// users is guarded by the pool's lock. A template that has any is never evicted.
	users int
	// reloads is used only in the entry that is named by the files' content.
	reloads reloads
}

// use opens or builds a template, once however many ask. The caller calls done.
func (p *Pool) use(ctx context.Context, database *twinv1.Database) (*templateEntry, error) {
	name, err := cluster.TemplateName(database)
	if err != nil {
		return nil, err
	}
	return p.useNamed(ctx, name, database)
}

// useNamed only opens the template if database is nil.
func (p *Pool) useNamed(ctx context.Context, name string, database *twinv1.Database) (_ *templateEntry, err error) {
	p.mu.Lock()
	entry := p.templates[name]
	if entry == nil {
		entry = &templateEntry{ready: make(chan struct{})}
		p.templates[name] = entry
		p.work.Go(func() {
			stock, err := p.openTemplate(name, database)
			p.mu.Lock()
			defer p.mu.Unlock()
			if entry.stock, entry.err = stock, err; err != nil {
				delete(p.templates, name)
			}
			close(entry.ready)
		})
	}
	entry.users++
	p.mu.Unlock()
	select {
	case <-entry.ready:
		err = entry.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		p.done(entry)
		return nil, err
	}
	return entry, nil
}

func (p *Pool) done(entry *templateEntry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	entry.users--
}

func (p *Pool) openTemplate(name string, database *twinv1.Database) (*stock, error) {
	p.evicting.Lock()
	template, err := p.cluster.Template(p.ctx, name)
	p.evicting.Unlock()
	if errors.Is(err, cluster.ErrNoTemplate) && database != nil {
		if err = p.build(name, database); err == nil {
			err = p.makeRoom(p.ctx, 0)
		}
		if err == nil || errors.Is(err, errOverBudget) {
			template, err = p.cluster.Template(p.ctx, name)
		}
	}
	if err != nil {
		return nil, err
	}
	cold, err := p.cluster.Slots(p.ctx, template)
	return &stock{pool: p, template: template, tables: journal.NewTables(template.Catalog), cold: cold}, err
}

func (p *Pool) build(name string, database *twinv1.Database) error {
	var files []loader.File
	for _, file := range database.GetFiles() {
		files = append(files, loader.File{
			Part: file.GetPart(), Path: file.GetPath(), InFolder: file.GetInFolder(), Entry: file.GetEntry(),
			Open: func() (io.ReadCloser, error) { return p.files.Reader(p.ctx, file.GetDigest()) },
		})
	}
	// Loading may change any role.
	end, err := p.roles.begin(p.ctx, "building "+name, func() error { return nil })
	if err != nil {
		return err
	}
	defer end()
	return p.cluster.Build(p.ctx, name, loader.Target{
		SkipExtensions: database.GetSkipExtensions(), Supabase: database.GetSupabase(),
		HasClock: database.GetHasClock(), Now: database.GetNow(),
		SessionRole: database.GetSessionRole(), Collation: database.GetCollation(), AllowExtensions: p.cfg.AllowExtensions,
		Settings: loader.Settings{loader.TimeZone: database.GetTimeZone(), loader.SearchPath: database.GetSearchPath()},
	}, files)
}

// makeRoom drops stale templates, and then the least recently used, until the bytes fit.
func (p *Pool) makeRoom(ctx context.Context, bytes int64) error {
	p.evicting.Lock()
	defer p.evicting.Unlock()
	if err := p.markUsed(ctx); err != nil {
		return err
	}
	usage, err := p.cluster.Usage(ctx)
	if err != nil {
		return err
	}
	count := len(usage)
	for _, u := range usage {
		bytes += u.Bytes
	}
	for _, u := range usage {
		if (u.Stale || p.superseded(u.Name) || bytes > p.cfg.DiskBytes || count > mostTemplates) && p.forget(u.Name) {
			if err := p.cluster.DropTemplate(ctx, u.Name); err != nil {
				return err
			}
			bytes, count = bytes-u.Bytes, count-1
		}
	}
	if bytes > p.cfg.DiskBytes {
		return errOverBudget
	}
	return nil
}

// markUsed stores when the open templates were last leased, which a lease is too brief to do.
func (p *Pool) markUsed(ctx context.Context) (err error) {
	for _, s := range p.stocks() {
		err = errors.Join(err, p.cluster.MarkUsed(ctx, s.template.Name, s.lastUsed()))
	}
	return err
}

// forget closes a template unless it is in use.
func (p *Pool) forget(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if entry := p.templates[name]; entry != nil {
		if entry.users > 0 || entry.stock == nil {
			return false
		}
		entry.stock.cool(time.Now())
		delete(p.templates, name)
	}
	return true
}

func (p *Pool) stocks() (stocks []*stock) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, entry := range p.templates {
		if entry.stock != nil {
			stocks = append(stocks, entry.stock)
		}
	}
	return stocks
}

func (p *Pool) cool(since time.Time) {
	for _, s := range p.stocks() {
		s.cool(since)
	}
}
