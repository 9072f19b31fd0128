// Package state is the engine's store for run-bundle: in a folder, or in a Postgres that replicas share.
package state

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/shipyard-dev/shipyard/pkg/serve"
)

const (
	format = 1
	// recordLife is how long an idle conversation is kept, and anything that a history may ask about.
	recordLife = 8 * 24 * time.Hour
	// briefLife is for what only a call that is under way could still ask about.
	briefLife = time.Minute
)

// A Store has one server's state. It is a serve.Store.
type Store struct {
	batch
	approvalTTL time.Duration
	queues      serve.Queues
}

var _ serve.Store = (*Store)(nil)

// IsURL tells a database from a folder.
func IsURL(place string) bool { return strings.Contains(place, "://") }

// Open takes a folder or a Postgres URL, and makes sure that it can be written to.
func Open(ctx context.Context, place, server string, approvalTTL time.Duration) (_ *Store, err error) {
	s := &Store{approvalTTL: approvalTTL}
	if IsURL(place) {
		ctx, cancel := context.WithTimeout(ctx, transactionLimit)
		defer cancel()
		s.table, err = openPostgres(ctx, place, server)
	} else {
		s.table, err = openFile(place, server)
	}
	if err != nil {
		return nil, err
	}
	if err := s.do(func(t *tx) error {
		if found := (&wrapperspb.Int32Value{}); t.get(keyOf("format"), found) && found.GetValue() > format {
			return fmt.Errorf("it has format %d, from a later release of Shipyard than this one", found.GetValue())
		}
		t.put(keyOf("format"), wrapperspb.Int32(format), 0)
		return nil
	}); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the connections.
func (s *Store) Close() { s.table.close() }

// DropExpired frees the room of what is no longer kept.
func (s *Store) DropExpired() error {
	return s.do(func(t *tx) error {
		t.err = t.dropExpired()
		return nil
	})
}

// keyOf makes a key, which is also the prefix of the keys that have more parts.
func keyOf(parts ...string) (key string) {
	for _, part := range parts {
		key += url.PathEscape(part) + "/"
	}
	return key
}

// lastPart reads an id of Shipyard's own making, which needs no escaping.
func lastPart(key string) string { return path.Base(key) }

// take holds a run or a history, unless someone else does.
func (t *tx) take(name, holder string) error {
	if now := (&wrapperspb.StringValue{}); t.get(keyOf("hold", name), now) && now.GetValue() != holder {
		return serve.ErrHeld
	}
	t.put(keyOf("hold", name), wrapperspb.String(holder), serve.HoldTime)
	return nil
}

// keep renews a hold, or ends it.
func (t *tx) keep(name, holder string, release bool) error {
	if now := (&wrapperspb.StringValue{}); !t.get(keyOf("hold", name), now) || now.GetValue() != holder {
		return serve.ErrHoldLost
	}
	if release {
		t.delete(keyOf("hold", name))
	} else {
		t.put(keyOf("hold", name), wrapperspb.String(holder), serve.HoldTime)
	}
	return nil
}
