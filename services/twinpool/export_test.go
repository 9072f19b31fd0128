package twinpool

import "time"

// GiveUpAbandoned does at once what the pool does to an abandoned twin after abandonedLimit.
func (p *Pool) GiveUpAbandoned() { p.reclaim(time.Now()) }

// Idle reports whether no twin is leased or being reset.
func (p *Pool) Idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, entry := range p.templates {
		if entry.users > 0 {
			return false
		}
	}
	return true
}

const FreshAtStart = freshAtStart
