package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/tracing"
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

// Consume handles events of one kind, up to concurrency at once, until ctx ends, and
// returns after its last handler has. An event is acknowledged when its handler returns nil, and is
// otherwise delivered again. It outlasts the loss of any NATS server, and of the stream.
func Consume[E any, P interface {
	*E
	proto.Message
}](ctx context.Context, b *Bus, concurrency int, handle func(context.Context, P, Delivery) error) error {
	c := &consumer{Bus: b, kind: kindOf(P(new(E))), busy: make(chan struct{}, concurrency)}
	c.handle = func(ctx context.Context, data []byte, delivery Delivery) (err error) {
		// A panic fails this delivery, and not the process.
		defer func() {
			if cause := recover(); cause != nil {
				slog.Error("a handler panicked", "kind", c.kind, "cause", cause, "stack", string(debug.Stack()))
				err = errors.New("the server had an internal error")
			}
		}()
		event := P(new(E))
		if err := proto.Unmarshal(data, event); err != nil {
			return err
		}
		return handle(ctx, event, delivery)
	}
	withdrawals, err := b.js.Conn().Subscribe(withdrawPrefix+c.kind, c.withdraw)
	if err != nil {
		return fmt.Errorf("consume %s: %w", c.kind, err)
	}
	defer func() { _ = withdrawals.Unsubscribe() }()
	b.consumers.RLock()
	taking, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(b.draining, stop)()
	for taking.Err() == nil {
		if err := c.take(taking, ctx); taking.Err() == nil {
			slog.Warn("fetching events failed", "kind", c.kind, "error", err)
			sleep(taking, retryDelay)
		}
	}
	c.handlers.Wait()
	b.consumers.RUnlock()
	<-ctx.Done()
	return nil
}

type consumer struct {
	*Bus
	kind     string
	handle   func(context.Context, []byte, Delivery) error
	busy     chan struct{}
	handlers sync.WaitGroup
	// running has the handling of each jetstream.Msg, and withdrawn the subjects that were withdrawn lately.
	running, withdrawn sync.Map
}

// take fetches until that fails or ctx ends. The handlers run under work.
func (c *consumer) take(ctx, work context.Context) error {
	source, err := c.js.CreateOrUpdateConsumer(ctx, streamName, jetstream.ConsumerConfig{
		Durable: c.kind, FilterSubject: subject(c.kind, "*"), AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait,
		MaxAckPending: -1,
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, _ = c.stream(ctx) // For the next try.
	}
	for err == nil {
		// Ask for one event for each free handler: the time to acknowledge runs in a buffer too.
		select {
		case c.busy <- struct{}{}:
			<-c.busy
		case <-ctx.Done():
			return nil
		}
		var batch jetstream.MessageBatch
		free := cap(c.busy) - len(c.busy)
		if batch, err = source.Fetch(free, jetstream.FetchContext(ctx), jetstream.FetchHeartbeat(time.Second)); err != nil {
			break
		}
		for msg := range batch.Messages() {
			c.busy <- struct{}{}
			c.handlers.Go(func() {
				defer func() { <-c.busy }()
				c.deliver(work, msg)
			})
		}
		err = cmp.Or(batch.Error(), ctx.Err())
	}
	return err
}

func (c *consumer) deliver(ctx context.Context, msg jetstream.Msg) {
	ctx, cancel := context.WithCancelCause(tracing.Under(ctx, msg.Headers().Get(tracing.Header)))
	own := handling{cancel, make(chan struct{})}
	c.running.Store(msg, own)
	defer close(own.done)
	defer c.running.Delete(msg)
	defer cancel(nil)
	if _, withdrawn := c.withdrawn.Load(msg.Subject()); withdrawn {
		_ = msg.Ack()
		return
	}
	delivery := Delivery{Count: 1}
	if meta, err := msg.Metadata(); err == nil {
		delivery.Count = int(meta.NumDelivered)
	}
	var err error
	stop, handle := heartbeat(msg), func(ctx context.Context) error { return c.handle(ctx, msg.Data(), delivery) }
	if c.Around != nil {
		err = c.Around(ctx, c.kind, delivery, handle)
	} else {
		err = handle(ctx)
	}
	// A lost answer only means one more delivery.
	switch stop(); {
	case err == nil, Withdrawn(ctx):
		_ = msg.Ack()
	case ctx.Err() != nil:
		_ = msg.Nak()
	case delivery.Count >= MaxDeliveries:
		slog.ErrorContext(ctx, "gave up on an event", "subject", msg.Subject(), "error", err)
		_ = msg.Term()
	default:
		slog.WarnContext(ctx, "an event will be tried again", "subject", msg.Subject(), "error", err)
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
