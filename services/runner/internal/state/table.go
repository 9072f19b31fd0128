package state

import (
	"cmp"
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const transactionLimit = 15 * time.Second

// A table is rows in the order of their keys. The folder and Postgres differ only in how they keep one.
type table interface {
	// transact is atomic and durable among all processes that share the table, which take turns.
	transact(ctx context.Context, work func(rows) error) error
	close()
}

// rows is a table within a transaction. A row that has expired is not there.
type rows interface {
	// now is by a clock that the processes share.
	now() time.Time
	// scan visits the rows whose keys have a prefix, until visit returns false.
	scan(prefix string, visit func(key string, value []byte) bool) error
	write([]write) error
	dropExpired() error
}

// A write with no value deletes its row. One with no expiry keeps it for good.
type write struct {
	key     string
	value   []byte
	expires time.Time
}

// A batch lets the changes that wait at one time share a commit.
type batch struct {
	table table
	// turn is held through a transaction, and mu guards waiting.
	turn, mu sync.Mutex
	waiting  []*job
}

type job struct {
	change func(*tx) error
	done   bool
	err    error
}

// do makes a change whole or not at all. The change does not see its own writes.
func (b *batch) do(change func(*tx) error) error {
	own := &job{change: change}
	b.mu.Lock()
	b.waiting = append(b.waiting, own)
	b.mu.Unlock()
	b.turn.Lock()
	defer b.turn.Unlock()
	if own.done {
		return own.err
	}
	b.mu.Lock()
	jobs := b.waiting
	b.waiting = nil
	b.mu.Unlock()
	for _, j := range jobs {
		j.done, j.err = true, errNotStored // It stands if a change panics.
	}
	ctx, cancel := context.WithTimeout(context.Background(), transactionLimit)
	defer cancel()
	results := make([]error, len(jobs))
	err := b.table.transact(ctx, func(r rows) error {
		for i, j := range jobs {
			t := &tx{rows: r}
			if results[i] = j.change(t); results[i] == nil && t.err == nil && len(t.writes) > 0 {
				t.err = r.write(t.writes)
			}
			if t.err != nil {
				return t.err
			}
		}
		return nil
	})
	for i, j := range jobs {
		if j.err = results[i]; err != nil {
			j.err = status.Errorf(codes.Unavailable, "the server's state cannot be stored: %v", err)
		}
	}
	return own.err
}

var errNotStored = status.Error(codes.Internal, "the server's state was not stored")

// A tx is one change. It keeps its first error, which then fails the transaction.
type tx struct {
	rows
	writes []write
	err    error
}

func (t *tx) each(prefix string, visit func(key string, value []byte) bool) {
	t.err = cmp.Or(t.err, t.scan(prefix, visit))
}

func (t *tx) decode(value []byte, into proto.Message) {
	t.err = cmp.Or(t.err, proto.Unmarshal(value, into))
}

// get takes a key that is the prefix of no other.
func (t *tx) get(key string, into proto.Message) (found bool) {
	t.each(key, func(_ string, value []byte) bool {
		t.decode(value, into)
		found = true
		return false
	})
	return found
}

// put keeps a row for good if it is given no life.
func (t *tx) put(key string, message proto.Message, life time.Duration) {
	value, err := proto.MarshalOptions{}.MarshalAppend([]byte{}, message)
	w := write{key: key, value: value}
	if t.err = cmp.Or(t.err, err); life > 0 {
		w.expires = t.now().Add(life)
	}
	t.writes = append(t.writes, w)
}

func (t *tx) delete(key string) { t.writes = append(t.writes, write{key: key}) }
