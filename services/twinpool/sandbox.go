package twinpool

import (
	"context"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// sandboxes remembers the URLs that this process has given out, since each new one ends the last.
type sandboxes struct {
	mu   sync.Mutex
	urls map[string]string
}

// Sandbox returns a project's lasting copy of a database, and makes it if it is missing.
func (p *Pool) Sandbox(ctx context.Context, request *twinv1.SandboxRequest) (*twinv1.SandboxResponse, error) {
	url, err := p.sandbox(ctx, request)
	if err != nil {
		return nil, status.Error(codes.Unavailable, "open the sandbox: "+err.Error())
	}
	return &twinv1.SandboxResponse{Url: url}, nil
}

func (p *Pool) sandbox(ctx context.Context, request *twinv1.SandboxRequest) (string, error) {
	database := proto.CloneOf(request.GetDatabase())
	if database.GetHasClock() { // A sandbox stands in for a live database, so it keeps the real time.
		database.HasClock, database.Now = false, ""
	}
	entry, err := p.use(ctx, database)
	if err != nil {
		return "", err
	}
	defer p.done(entry)
	template := entry.stock.template
	end, err := p.takeTurn(ctx, template)
	if err != nil {
		return "", err
	}
	defer end()
	p.sandboxes.mu.Lock()
	defer p.sandboxes.mu.Unlock()
	name, made, err := p.cluster.Sandbox(p.ctx, template, request.GetProject(), request.GetReset_())
	if err == nil && (made || p.sandboxes.urls[name] == "") {
		if p.sandboxes.urls == nil {
			p.sandboxes.urls = map[string]string{}
		}
		p.sandboxes.urls[name], _, err = p.cluster.Admit(p.ctx, template, name)
	}
	return p.sandboxes.urls[name], err
}
