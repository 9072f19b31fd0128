package bus

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus/bustest"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *Bus {
	t.Parallel()
	b, err := Open(t.Context(), bustest.Conn(t))
	must(t, err)
	return b
}

type handler = func(context.Context, *gatev1.AttemptQueued, Delivery) error

// consume returns a function that stops the consumer, and waits for its handlers.
func consume(t *testing.T, b *Bus, concurrency int, handle handler) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := Consume(ctx, b, concurrency, handle); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func publish(t *testing.T, b *Bus, gate string, count int32) {
	t.Helper()
	for number := range count {
		must(t, b.Publish(t.Context(), &gatev1.AttemptQueued{GateId: gate, Number: number}))
	}
}

func isIdle(t *testing.T, b *Bus, gate string) bool {
	t.Helper()
	idle, err := b.Idle(t.Context(), gate)
	must(t, err)
	return idle
}

func awaitIdle(t *testing.T, b *Bus, gate string) {
	t.Helper()
	for start := time.Now(); !isIdle(t, b, gate); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("gate %s still has events", gate)
		}
	}
}

func TestReplicasShareEventsAndEachKeepsToItsConcurrency(t *testing.T) {
	b := open(t)
	const events, concurrency = 200, 3
	var handled [events]atomic.Int32
	for range 2 {
		var busy atomic.Int32
		consume(t, b, concurrency, func(_ context.Context, event *gatev1.AttemptQueued, _ Delivery) error {
			if now := busy.Add(1); now > concurrency {
				t.Errorf("%d handlers run at once", now)
			}
			defer busy.Add(-1)
			time.Sleep(time.Millisecond)
			handled[event.GetNumber()].Add(1)
			return nil
		})
	}
	publish(t, b, "g", events)
	awaitIdle(t, b, "g")
	for number := range handled {
		if times := handled[number].Load(); times != 1 {
			t.Errorf("event %d was handled %d times", number, times)
		}
	}
}

func TestAnEventIsTriedUntilItWorksOrItsDeliveriesAreUsedUp(t *testing.T) {
	b := open(t)
	var deliveries [2]atomic.Int32
	consume(t, b, 2, func(_ context.Context, event *gatev1.AttemptQueued, delivery Delivery) error {
		if count := deliveries[event.GetNumber()].Add(1); int(count) != delivery.Count {
			t.Errorf("delivery %d is counted as %d", count, delivery.Count)
		}
		if event.GetNumber() == 0 && delivery.Count == 2 {
			return nil
		}
		return errors.New("not now")
	})
	publish(t, b, "g", 2)
	awaitIdle(t, b, "g")
	if mended, hopeless := deliveries[0].Load(), deliveries[1].Load(); mended != 2 || hopeless != MaxDeliveries {
		t.Errorf("got %d and %d deliveries, want 2 and %d", mended, hopeless, MaxDeliveries)
	}
}

func TestAnEnvelopeWithAnIDIsTakenOnce(t *testing.T) {
	b := open(t)
	envelope, err := Seal(&gatev1.AttemptQueued{GateId: "g"})
	must(t, err)
	envelope.ID = "row 1"
	must(t, b.Send(t.Context(), envelope))
	must(t, b.Send(t.Context(), envelope))
	if state, err := b.Describe(t.Context()); err != nil || !strings.HasSuffix(state, "events waiting: 1") {
		t.Errorf("got %q, %v", state, err)
	}
}

// untilCancelled is a handler that says when it has started.
func untilCancelled(started chan<- struct{}) handler {
	return func(ctx context.Context, _ *gatev1.AttemptQueued, _ Delivery) error {
		started <- struct{}{}
		<-ctx.Done()
		return ctx.Err()
	}
}

func TestAnEventThatWasCutOffGoesToTheNextConsumer(t *testing.T) {
	b, started := open(t), make(chan struct{}, 1)
	stop := consume(t, b, 1, untilCancelled(started))
	publish(t, b, "g", 1)
	<-started
	if stop(); isIdle(t, b, "g") {
		t.Fatal("the event was acknowledged before its work was done")
	}
	consume(t, b, 1, func(context.Context, *gatev1.AttemptQueued, Delivery) error { return nil })
	awaitIdle(t, b, "g")
}

func TestWithdrawingStopsOneGatesEventsOnly(t *testing.T) {
	b, started := open(t), make(chan struct{}, 10)
	publish(t, b, "cancelled", 3)
	publish(t, b, "other", 1)
	next := make(chan string, 10)
	consume(t, b, 1, func(ctx context.Context, event *gatev1.AttemptQueued, delivery Delivery) error {
		next <- event.GetGateId()
		return untilCancelled(started)(ctx, event, delivery)
	})
	<-started
	if returned, err := b.Withdraw(t.Context(), &gatev1.AttemptQueued{GateId: "cancelled"}, time.Minute); !returned {
		t.Fatal("its handlers did not return: ", err)
	}
	if first, second := <-next, <-next; first != "cancelled" || second != "other" {
		t.Errorf("handled an event of %s, and then one of %s", first, second)
	}
	if !isIdle(t, b, "cancelled") || isIdle(t, b, "other") {
		t.Error("only the withdrawn gate should be idle")
	}
}

func TestDrainingFinishesTheEventUnderWayAndTakesNoOther(t *testing.T) {
	b, started := open(t), make(chan struct{}, 10)
	var finished atomic.Int32
	publish(t, b, "g", 2)
	consume(t, b, 1, func(ctx context.Context, _ *gatev1.AttemptQueued, _ Delivery) error {
		started <- struct{}{}
		<-b.Draining()
		if sleep(ctx, 50*time.Millisecond) {
			finished.Add(1)
		}
		return ctx.Err()
	})
	<-started
	if b.Drain(); finished.Load() != 1 || isIdle(t, b, "g") {
		t.Errorf("%d events were finished, want 1 with the other left waiting", finished.Load())
	}
}

func TestALostStreamIsMadeAgain(t *testing.T) {
	b := open(t)
	consume(t, b, 1, func(context.Context, *gatev1.AttemptQueued, Delivery) error { return nil })
	publish(t, b, "before", 1)
	awaitIdle(t, b, "before")
	must(t, b.js.DeleteStream(t.Context(), streamName))
	publish(t, b, "after", 1)
	awaitIdle(t, b, "after")
}

func TestAPanicFailsOnlyItsDelivery(t *testing.T) {
	b, handled := open(t), make(chan int, 1)
	consume(t, b, 1, func(_ context.Context, _ *gatev1.AttemptQueued, delivery Delivery) error {
		if delivery.Count == 1 {
			panic("the test's own")
		}
		handled <- delivery.Count
		return nil
	})
	publish(t, b, "g", 1)
	if awaitIdle(t, b, "g"); <-handled != 2 {
		t.Error("the event was not handled at its second delivery")
	}
}
