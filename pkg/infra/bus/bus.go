// Package bus carries protobuf events between services on JetStream. Each kind of event has one
// group of consumers. Delivery is at least once, so handlers are idempotent.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/tracing"
)

const (
	streamName = "WORK"
	// A subject goes on with the event's kind and its key.
	subjectPrefix  = "shipyard.work."
	withdrawPrefix = "shipyard.withdraw."
	// publishWindow stays under the client's limit on unacknowledged publishes.
	publishWindow = 1000
	// askLimit bounds a request, whose answer is lost when a NATS server dies.
	askLimit = 3 * time.Second
	// publishTries outlast the election of a new leader.
	publishTries = 6
)

// MaxEvent is the most that an event should hold. Larger content goes by reference.
const MaxEvent = 512 << 10

// A Bus is safe for concurrent use.
type Bus struct {
	// Around, if set, runs each handler, for tracing and counting.
	Around func(ctx context.Context, kind string, delivery Delivery, handle func(context.Context) error) error

	js       jetstream.JetStream
	draining context.Context
	drain    func()
	// consumers is held for reading by each Consume that may have a handler running.
	consumers sync.RWMutex
}

// Open creates the work stream if it is missing.
func Open(ctx context.Context, conn *nats.Conn) (*Bus, error) {
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(askLimit), jetstream.WithDefaultTimeout(askLimit))
	if err != nil {
		return nil, err
	}
	b := &Bus{js: js}
	b.draining, b.drain = context.WithCancel(context.Background())
	_, err = b.stream(ctx)
	return b, err
}

// Copies is how many servers keep a stream.
func Copies(conn *nats.Conn) int {
	if conn.ConnectedClusterName() != "" {
		return 3
	}
	return 1
}

// stream makes the stream anew if it was lost. It is kept in memory: the registry refills it.
func (b *Bus) stream(ctx context.Context) (jetstream.Stream, error) {
	stream, err := b.js.Stream(ctx, streamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.js.CreateStream(ctx, jetstream.StreamConfig{
			Name:       streamName,
			Subjects:   []string{subjectPrefix + ">"},
			Retention:  jetstream.WorkQueuePolicy,
			Discard:    jetstream.DiscardNew, // A full stream must not drop work that nobody has done.
			Storage:    jetstream.MemoryStorage,
			Replicas:   Copies(b.js.Conn()),
			Duplicates: 20 * time.Second,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the work stream: %w", err)
	}
	return stream, nil
}

// Drain takes no more events, and returns once every handler has.
func (b *Bus) Drain() {
	b.drain()
	b.consumers.Lock()
	defer b.consumers.Unlock()
}

// Draining is closed by Drain.
func (b *Bus) Draining() <-chan struct{} { return b.draining.Done() }

// An Envelope is an encoded event, as an outbox stores it.
type Envelope struct {
	// ID, if set, keeps the stream from taking the envelope twice.
	ID   string
	Kind string
	// Key is the event's gate, if it has one.
	Key   string
	Data  []byte
	Trace string
}

func kindOf(event proto.Message) string { return string(event.ProtoReflect().Descriptor().Name()) }

func keyOf(event proto.Message) string {
	if ofGate, ok := event.(interface{ GetGateId() string }); ok {
		return ofGate.GetGateId()
	}
	return ""
}

func subject(kind, key string) string { return subjectPrefix + kind + "." + cmp.Or(key, "_") }

// Seal encodes an event.
func Seal(event proto.Message) (Envelope, error) {
	data, err := proto.Marshal(event)
	return Envelope{Kind: kindOf(event), Key: keyOf(event), Data: data}, err
}

// Publish returns once the stream has the event.
func (b *Bus) Publish(ctx context.Context, event proto.Message) error {
	envelope, err := Seal(event)
	if err != nil {
		return err
	}
	envelope.Trace = tracing.Parent(ctx)
	for try := 1; ; try++ {
		if err := b.Send(ctx, envelope); err == nil || try == publishTries || !sleep(ctx, retryDelay<<(try-1)) {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Send returns once the stream has every envelope.
func (b *Bus) Send(ctx context.Context, envelopes ...Envelope) error {
	for len(envelopes) > 0 {
		window := envelopes[:min(len(envelopes), publishWindow)]
		envelopes = envelopes[len(window):]
		acks := make([]jetstream.PubAckFuture, len(window))
		for i, envelope := range window {
			var err error
			if acks[i], err = b.js.PublishMsgAsync(envelope.message()); err != nil {
				return fmt.Errorf("publish %s: %w", envelope.Kind, err)
			}
		}
		for i, ack := range acks {
			select {
			case <-ack.Ok():
			case err := <-ack.Err():
				if errors.Is(err, jetstream.ErrNoStreamResponse) {
					_, _ = b.stream(ctx) // For the next try.
				}
				return fmt.Errorf("publish %s: %w", window[i].Kind, err)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

func (e Envelope) message() *nats.Msg {
	msg := nats.NewMsg(subject(e.Kind, e.Key))
	if msg.Data = e.Data; e.ID != "" {
		msg.Header.Set(jetstream.MsgIDHeader, e.ID)
	}
	if e.Trace != "" {
		msg.Header.Set(tracing.Header, e.Trace)
	}
	return msg
}

// Idle reports whether no event of a gate is waiting or being handled.
func (b *Bus) Idle(ctx context.Context, gateID string) (bool, error) {
	stream, err := b.stream(ctx)
	if err != nil {
		return false, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subject("*", gateID)))
	return err == nil && len(info.State.Subjects) == 0, err
}

// Describe says how the stream is, and gives an error if it lacks a copy.
func (b *Bus) Describe(ctx context.Context) (string, error) {
	stream, err := b.stream(ctx)
	if err != nil {
		return "", err
	}
	info := stream.CachedInfo()
	if info.Cluster != nil {
		for _, other := range info.Cluster.Replicas {
			if other.Offline {
				return "", fmt.Errorf("the work stream's copy on %s is offline", other.Name)
			}
		}
	}
	version := b.js.Conn().ConnectedServerVersion()
	return fmt.Sprintf("version %s; copies: %d; events waiting: %d", version, info.Config.Replicas, info.State.Msgs), nil
}
