package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
)

const (
	// A consumer answers a withdrawal twice: when it hears of it, and when its handlers have returned.
	heard, ended = "heard", "ended"
	// lateAnswer is how long to listen for one more consumer once all that have answered are done.
	lateAnswer = 50 * time.Millisecond
	// withdrawnFor covers the events that were on their way to a consumer at a withdrawal.
	withdrawnFor = time.Minute
)

var errWithdrawn = errors.New("the event was withdrawn")

// Withdrawn reports whether a handler's context ended because of Withdraw.
func Withdrawn(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errWithdrawn) }

// Withdraw drops the events that have this one's kind and gate, and ends their handlers' contexts.
// It reports whether those handlers returned within the time given.
func (b *Bus) Withdraw(ctx context.Context, like proto.Message, patience time.Duration) (returned bool, _ error) {
	stream, err := b.stream(ctx)
	if err != nil {
		return false, err
	}
	conn := b.js.Conn()
	answers, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return false, err
	}
	defer func() { _ = answers.Unsubscribe() }()
	if err := errors.Join(
		stream.Purge(ctx, jetstream.WithPurgeSubject(subject(kindOf(like), keyOf(like)))),
		conn.PublishRequest(withdrawPrefix+kindOf(like), answers.Subject, []byte(keyOf(like))),
	); err != nil {
		return false, err
	}
	counts := map[string]int{}
	for deadline := time.Now().Add(patience); ; {
		wait := time.Until(deadline)
		if returned = counts[heard] > 0 && counts[heard] == counts[ended]; returned {
			wait = lateAnswer
		}
		answer, err := answers.NextMsg(wait)
		if err != nil {
			return returned, nil
		}
		counts[string(answer.Data)]++
	}
}

// A handling is one handler that is running.
type handling struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
}

func (c *consumer) withdraw(notice *nats.Msg) {
	withdrawn := subject(c.kind, string(notice.Data))
	c.withdrawn.Store(withdrawn, nil)
	time.AfterFunc(withdrawnFor, func() { c.withdrawn.Delete(withdrawn) })
	var stopping []handling
	for msg, h := range c.running.Range {
		if msg.(jetstream.Msg).Subject() == withdrawn {
			h.(handling).cancel(errWithdrawn)
			stopping = append(stopping, h.(handling))
		}
	}
	_ = notice.Respond([]byte(heard)) // A lost answer only makes Withdraw wait.
	go func() {
		for _, h := range stopping {
			<-h.done
		}
		_ = notice.Respond([]byte(ended))
	}()
}
