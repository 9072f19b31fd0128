// Package bus carries protobuf events between services on JetStream. Each kind of event has one
// subject and one group of consumers. Delivery is at least once, so handlers are idempotent.
package bus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
)

const (
	streamName    = "WORK"
	subjectPrefix = "shipyard.work."
	// publishWindow stays under the client's limit on unacknowledged publishes.
	publishWindow = 1000
)

// MaxEvent is the most that an event should hold. Larger content goes by reference.
const MaxEvent = 512 << 10

// A Bus is safe for concurrent use.
type Bus struct {
	js     jetstream.JetStream
	stream jetstream.Stream
}

// Open creates the work stream if it is missing. It is kept in memory: the registry refills it.
func Open(ctx context.Context, js jetstream.JetStream) (*Bus, error) {
	stream, err := js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name:      streamName,
		Subjects:  []string{subjectPrefix + ">"},
		Retention: jetstream.WorkQueuePolicy,
		Discard:   jetstream.DiscardNew, // A full stream must not drop work that nobody has done.
		Storage:   jetstream.MemoryStorage,
	})
	if err != nil {
		return nil, fmt.Errorf("open the work stream: %w", err)
	}
	return &Bus{js, stream}, nil
}

// An Envelope is an encoded event, as an outbox stores it.
type Envelope struct {
	Kind string
	Data []byte
}

func kindOf(event proto.Message) string { return string(event.ProtoReflect().Descriptor().Name()) }

// Seal encodes an event.
func Seal(event proto.Message) (Envelope, error) {
	data, err := proto.Marshal(event)
	return Envelope{kindOf(event), data}, err
}

// Publish returns once the stream has the event.
func (b *Bus) Publish(ctx context.Context, event proto.Message) error {
	envelope, err := Seal(event)
	if err != nil {
		return err
	}
	return b.Send(ctx, envelope)
}

// Send returns once the stream has every envelope.
func (b *Bus) Send(ctx context.Context, envelopes ...Envelope) error {
	for len(envelopes) > 0 {
		window := envelopes[:min(len(envelopes), publishWindow)]
		envelopes = envelopes[len(window):]
		acks := make([]jetstream.PubAckFuture, len(window))
		for i, envelope := range window {
			var err error
			if acks[i], err = b.js.PublishMsgAsync(&nats.Msg{Subject: subjectPrefix + envelope.Kind, Data: envelope.Data}); err != nil {
				return fmt.Errorf("publish %s: %w", envelope.Kind, err)
			}
		}
		for i, ack := range acks {
			select {
			case <-ack.Ok():
			case err := <-ack.Err():
				return fmt.Errorf("publish %s: %w", window[i].Kind, err)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// Idle reports whether no event is waiting or being handled.
func (b *Bus) Idle(ctx context.Context) (bool, error) {
	stream, err := b.js.Stream(ctx, streamName)
	if err != nil {
		return false, err
	}
	return stream.CachedInfo().State.Msgs == 0, nil
}
