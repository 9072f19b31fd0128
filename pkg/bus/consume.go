package bus

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
)

const (
	ackWait    = 15 * time.Second
	retryDelay = 250 * time.Millisecond
	// MaxDeliveries is how often an event is tried. JetStream has no dead letters, so the last
	// failure drops the event, and the registry's sweeper settles the work.
	MaxDeliveries = 5
)

// A Delivery says how an event reached its handler.
type Delivery struct {
	// Count is 1 the first time.
	Count int
}

// Consume handles events of one kind, up to concurrency at once, until ctx ends, and returns after
// its last handler has. An event is acknowledged when its handler returns nil, and is otherwise
// delivered again.
func Consume[E any, P interface {
	*E
	proto.Message
}](ctx context.Context, b *Bus, concurrency int, handle func(context.Context, P, Delivery) error) error {
	kind := kindOf(P(new(E)))
	consumer, err := b.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: kind, FilterSubject: subjectPrefix + kind,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: -1,
	})
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return fmt.Errorf("consume %s: %w", kind, err)
	}
	var handlers sync.WaitGroup
	defer handlers.Wait()
	busy := make(chan struct{}, concurrency)
	for {
		// Ask for one event for each free handler: the time to acknowledge runs in a buffer too.
		select {
		case busy <- struct{}{}:
			<-busy
		case <-ctx.Done():
			return nil
		}
		batch, err := consumer.Fetch(concurrency-len(busy), jetstream.FetchContext(ctx))
		if err == nil {
			for msg := range batch.Messages() {
				busy <- struct{}{}
				handlers.Go(func() {
					defer func() { <-busy }()
					deliver(ctx, msg, P(new(E)), handle)
				})
			}
			err = batch.Error()
		}
		if err != nil && ctx.Err() == nil {
			slog.Warn("fetching events failed", "kind", kind, "error", err)
			select {
			case <-time.After(retryDelay):
			case <-ctx.Done():
			}
		}
	}
}

func deliver[P proto.Message](ctx context.Context, msg jetstream.Msg, event P, handle func(context.Context, P, Delivery) error) {
	delivery := Delivery{Count: 1}
	if meta, err := msg.Metadata(); err == nil {
		delivery.Count = int(meta.NumDelivered)
	}
	err := proto.Unmarshal(msg.Data(), event)
	if err == nil {
		stop := heartbeat(msg)
		err = handle(ctx, event, delivery)
		stop()
	}
	// A lost answer only means one more delivery.
	switch {
	case err == nil:
		_ = msg.Ack()
	case ctx.Err() != nil:
		_ = msg.Nak()
	case delivery.Count >= MaxDeliveries:
		slog.Error("gave up on an event", "kind", kindOf(event), "error", err)
		_ = msg.Term()
	default:
		slog.Warn("an event will be tried again", "kind", kindOf(event), "error", err)
		_ = msg.NakWithDelay(retryDelay << (delivery.Count - 1))
	}
}

func heartbeat(msg jetstream.Msg) (stop func()) {
	done := make(chan struct{})
	first := time.AfterFunc(ackWait/3, func() {
		for {
			_ = msg.InProgress()
			select {
			case <-time.After(ackWait / 3):
			case <-done:
				return
			}
		}
	})
	return func() {
		first.Stop()
		close(done)
	}
}
