package twinpool

import "time"

// GiveUpAbandoned does at once what the pool does to an abandoned twin after abandonedLimit.
func (p *Pool) GiveUpAbandoned() { p.reclaim(time.Now()) }
