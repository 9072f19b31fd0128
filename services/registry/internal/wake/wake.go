// Package wake lets requests wait for a change that another request of the same process makes.
package wake

import "sync"

// A Broadcast wakes everyone in this process who waits on it. Other replicas find out by polling.
type Broadcast struct {
	mu      sync.Mutex
	channel chan struct{}
}

// Next returns a channel that the next Signal closes. Call it before reading the state to wait on.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.channel == nil {
		b.channel = make(chan struct{})
	}
	return b.channel
}

// Signal wakes all who wait.
func (b *Broadcast) Signal() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.channel != nil {
		close(b.channel)
		b.channel = nil
	}
}
