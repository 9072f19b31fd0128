package registry

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// repeat does work at intervals and when it is woken, until ctx ends. A failure is tried again.
func repeat(
	ctx context.Context,
	name string,
	every time.Duration,
	wake <-chan struct{},
	work func(context.Context) error,
) error {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-wake:
		case <-ctx.Done():
			return nil
		}
		if err := work(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("the registry could not "+name, "error", err)
		}
	}
}

// A broadcast wakes everyone in this process who waits on it. Other replicas find out by polling.
type broadcast struct {
	mu      sync.Mutex
	channel chan struct{}
}

func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.channel == nil {
		b.channel = make(chan struct{})
	}
	return b.channel
}

func (b *broadcast) signal() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.channel != nil {
		close(b.channel)
		b.channel = nil
	}
}
