package registry

import (
	"context"
	"log/slog"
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
