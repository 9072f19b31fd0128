// Package idempotency gives a repeated request the answer of the first, and does its work only once.
package idempotency

import (
	"bytes"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/seal"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// Requests remembers the answers to requests that have a key.
type Requests struct {
	Store  *store.Store
	Sealer seal.Sealer
}

const longestKey = 200

// A keyed request may have an idempotency key.
type keyed interface {
	proto.Message
	GetIdempotencyKey() string
}

// A Key tells a repeat of a request from another request under the same key.
type Key struct {
	actor, key  string
	fingerprint []byte
}

// KeyOf gives the zero Key for a request that has none. Keys are private to a token's name.
func (r Requests) KeyOf(token *registryv1.Token, request keyed) (Key, error) {
	if len(request.GetIdempotencyKey()) > longestKey {
		return Key{}, status.Errorf(
			codes.InvalidArgument,
			"the idempotency key is longer than the limit of %d characters",
			longestKey,
		)
	}
	if request.GetIdempotencyKey() == "" {
		return Key{}, nil
	}
	content, err := blobs.Encode(request)
	return Key{
		token.GetName(),
		request.GetIdempotencyKey(),
		r.Sealer.Fingerprint(string(proto.MessageName(request)), string(content)),
	}, err
}

// answered fills the response if the request has had one.
func (k Key) answered(ctx context.Context, q *store.Queries, response proto.Message) (bool, error) {
	if k.key == "" {
		return false, nil
	}
	row, err := q.GetRequest(ctx, k.actor, k.key)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return false, nil
	case err != nil:
		return false, err
	case !bytes.Equal(row.Fingerprint, k.fingerprint):
		return false, status.Errorf(codes.InvalidArgument, "idempotency key %q was used for a different request", k.key)
	}
	return true, proto.Unmarshal(row.Response, response)
}

// Do runs work, which fills the response, unless the request has had one.
func (k Key) Do(ctx context.Context, c *store.Change, response proto.Message, work func() error) error {
	if k.key == "" {
		return work()
	}
	if err := c.LockName(ctx, "request "+k.actor+" "+k.key); err != nil {
		return err
	}
	if answered, err := k.answered(ctx, c.Queries, response); answered || err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	encoded, err := proto.Marshal(response)
	return errors.Join(
		err,
		c.AddRequest(ctx, store.AddRequestParams{Actor: k.actor, Key: k.key, Fingerprint: k.fingerprint, Response: encoded}),
	)
}

// Once answers a request at most once for its key. Prepare does what is too slow for a transaction,
// and returns the work that fills the response.
func (r Requests) Once(
	ctx context.Context,
	request keyed,
	response proto.Message,
	prepare func() (func(*store.Change) error, error),
) error {
	key, err := r.KeyOf(access.From(ctx), request)
	if err != nil {
		return err
	}
	if answered, err := key.answered(ctx, r.Store.Queries, response); answered || err != nil {
		return err
	}
	work, err := prepare()
	if work == nil || err != nil {
		return err
	}
	return r.Store.Commit(ctx, func(c *store.Change) error { return key.Do(ctx, c, response, func() error { return work(c) }) })
}

// IsZero reports whether the request had no key.
func (k Key) IsZero() bool { return k.key == "" }
