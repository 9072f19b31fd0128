package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// An update waits to be stored.
type update struct {
	change func(*state, time.Time)
	done   chan error
}

// update runs change with l.mu held. No caller can cancel it, since a reservation cut off at commit would be
// lost for the day. Updates that wait together are stored together, so the store's latency does not bound their rate.
func (l *Ledger) update(change func(*state, time.Time)) error {
	u := &update{change, make(chan error, 1)}
	l.mu.Lock()
	l.queue = append(l.queue, u)
	l.mu.Unlock()
	select {
	case err := <-u.done:
		return err
	case l.turn <- struct{}{}:
		l.flush()
		<-l.turn
	case <-time.After(updateTimeout):
		if l.withdraw(u) {
			return errors.New("the spend ledger is busy")
		}
	}
	return <-u.done
}

// withdraw is too late for an update that is being stored.
func (l *Ledger) withdraw(u *update) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.Index(l.queue, u)
	if at >= 0 {
		l.queue = slices.Delete(l.queue, at, at+1)
	}
	return at >= 0
}

func (l *Ledger) flush() {
	l.mu.Lock()
	batch := l.queue
	l.queue = nil
	l.mu.Unlock()
	if len(batch) == 0 {
		return
	}
	err := l.commit(batch)
	for _, u := range batch {
		u.done <- err
	}
}

func (l *Ledger) commit(batch []*update) error {
	if l.closed {
		return errors.New("the spend ledger is closed")
	}
	ctx, cancel := context.WithTimeout(context.Background(), updateTimeout)
	defer cancel()
	err := l.store.Update(ctx, func(document []byte, now time.Time) ([]byte, error) {
		s := l.stored
		if document = bytes.TrimSpace(document); s == nil || !bytes.Equal(document, l.written) {
			s = newState()
			if err := json.Unmarshal(document, s); err != nil && len(document) > 0 {
				return nil, fmt.Errorf("it is damaged; deleting it starts the day's count again: %w", err)
			}
		}
		s.advance(now)
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, u := range batch {
			u.change(s, now)
			l.notePending(s, now)
		}
		var err error
		l.stored = s
		l.written, err = json.Marshal(s)
		return l.written, err
	})
	if err != nil {
		return fmt.Errorf("the spend ledger: %w", err)
	}
	return nil
}
