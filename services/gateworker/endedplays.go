package gateworker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

const (
	// mostEndedPlays bounds the ports that one gate keeps open, at two for each play.
	mostEndedPlays = 2000
	// askRegistryEvery is the pause before asking again whether a gate is over, or telling it of late work again.
	askRegistryEvery = time.Second
)

// endedPlays keeps the addresses that an agent at a URL was given until their gate is over. No other
// attempt can then get their ports, and whatever the agent still sends there is seen.
type endedPlays struct {
	registry registryv1.RecordServiceClient
	life     context.Context
	stop     context.CancelFunc

	mu sync.Mutex
	// byGate has what closes each play's addresses, the oldest first.
	byGate map[string][]func()
}

func newEndedPlays(registry registryv1.RecordServiceClient) *endedPlays {
	p := &endedPlays{registry: registry, byGate: map[string][]func(){}}
	p.life, p.stop = context.WithCancel(context.Background())
	return p
}

func (p *endedPlays) keep(gate string, closeAddresses func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	kept := append(p.byGate[gate], closeAddresses)
	if len(kept) == 1 {
		go p.closeAfter(gate)
	} else if len(kept) > mostEndedPlays {
		kept[0]()
		kept = kept[1:]
	}
	p.byGate[gate] = kept
}

func (p *endedPlays) closeAfter(gate string) {
	p.until(func() bool {
		stored, _ := p.registry.GetAttempt(p.life, &registryv1.GetAttemptRequest{GateId: gate})
		return stored.GetOver()
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, closeAddresses := range p.byGate[gate] {
		closeAddresses()
	}
	delete(p.byGate, gate)
}

// reporter returns a function that keeps the gate from passing.
func (p *endedPlays) reporter(gate, scenario, deed string) func() {
	what := fmt.Sprintf(
		"the agent %s after its attempt of %q had ended; it must finish its work before it replies",
		deed,
		scenario,
	)
	return sync.OnceFunc(func() {
		p.until(func() bool {
			_, err := p.registry.RecordLateWork(p.life, &registryv1.RecordLateWorkRequest{GateId: gate, What: what})
			return err == nil
		})
	})
}

// until gives up only when the worker stops.
func (p *endedPlays) until(done func() bool) {
	for p.life.Err() == nil && !done() {
		time.Sleep(askRegistryEvery)
	}
}

// retire turns an agent at a URL away from now on, and reports it if it comes back. It must have been quiet until now.
func (g *externalAgent) retire() error {
	plays, gate, scenario := g.e.ended, g.e.event.GetGateId(), g.e.scenario.GetName()
	g.endpoint.Retire(plays.reporter(gate, scenario, "asked for its model or a tool"))
	g.database.Retire(plays.reporter(gate, scenario, "connected to its database_url"))
	if held, quiet := g.presence(); held != "" || quiet < lastQuietFor {
		return errors.New("the agent began more work just as its attempt ended")
	}
	g.retired.Store(true)
	return nil
}
