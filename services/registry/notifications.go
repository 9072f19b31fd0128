package registry

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/services/registry/internal/notify"
)

const (
	// Senders mostly wait, and several keep a slow destination from holding up the others.
	senders    = 16
	spendEvery = 5 * time.Second
)

// Notifications says where notifications go.
type Notifications = notify.Config

// ParseNotifications reads the value of SHIPYARD_NOTIFY.
func ParseNotifications(text, publicURL string) (Notifications, error) {
	return notify.ParseConfig(text, publicURL)
}

// startNotifying runs even with no destinations, so that what waits for a removed one is shown as failed.
func (r *Registry) startNotifying(ctx context.Context, group *errgroup.Group) {
	if r.cfg.Scratch {
		return
	}
	group.Go(func() error { return bus.Consume(ctx, r.cfg.Bus, senders, r.OnDeliveryDue) })
	group.Go(func() error { return repeat(ctx, "queue notifications", time.Second, nil, r.QueueDue) })
	group.Go(func() error {
		return repeat(ctx, "drop old notifications", time.Hour, nil, r.store.DropOldNotifications)
	})
	if len(r.cfg.Notifications.Destinations) > 0 {
		group.Go(func() error { return repeat(ctx, "watch the spend", spendEvery, nil, r.WatchSpend) })
	}
}
