package registry

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/shipyard-dev/shipyard/services/registry/internal/seal"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// ErrDataKey means that the keys at hand do not open what is stored.
var ErrDataKey = seal.ErrUnreadable

// checkDataKey tries the latest conversation. Another key would split the records in two, and its
// fingerprints would let a call whose outcome is unknown be made again.
func checkDataKey(ctx context.Context, s *store.Store, sealer seal.Sealer) error {
	row, err := s.GetLatestSealed(ctx)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return cmp.Or(err, sealer.Open(row.ID+" trace", row.Trace, &emptypb.Empty{}))
}

func (r *Registry) describeDataKey(ctx context.Context) (string, error) {
	return "it fits what is stored", checkDataKey(ctx, r.store, r.sealer)
}

func withKeys(
	ctx context.Context,
	url string,
	keys func() ([][32]byte, error),
	work func(*store.Store, seal.Sealer) error,
) error {
	sealer, err := seal.New(keys)
	if err != nil {
		return err
	}
	s, err := store.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer s.Close()
	return work(s, sealer)
}

// Reseal encrypts every conversation and call with the newest key. It is safe while replicas run. With
// erase, it empties and counts those that no key opens.
func Reseal(ctx context.Context, url string, keys func() ([][32]byte, error), erase bool) (erased int, err error) {
	err = withKeys(ctx, url, keys, func(s *store.Store, sealer seal.Sealer) (err error) {
		var failure error
		again := func(id string, sealed []byte) []byte {
			content := &emptypb.Empty{} // It keeps the fields that it does not know.
			err := sealer.Open(id, sealed, content)
			if len(sealed) == 0 || erase && errors.Is(err, ErrDataKey) {
				return nil
			}
			if failure = cmp.Or(failure, err); failure == nil {
				sealed, failure = sealer.Seal(id, content)
			}
			return sealed
		}
		for run, call, more := "", "", true; more && err == nil; {
			err = s.Transact(ctx, func(q *store.Queries) error {
				runs, err := q.ListSealedRuns(ctx, run)
				for _, row := range runs {
					trace := again(row.ID+" trace", row.Trace)
					if len(trace) == 0 && len(row.Trace) > 0 {
						erased++
					}
					run, err = row.ID, errors.Join(err, q.ResealRun(ctx, row.ID, again(row.ID, row.State), trace))
				}
				if more = len(runs) > 0; more || err != nil {
					return cmp.Or(failure, err)
				}
				calls, err := q.ListSealedCalls(ctx, call)
				for _, row := range calls {
					if call, more = row.ID, true; err != nil {
						break
					}
					sealed, rows := again(row.ID, row.Sealed), again(row.ID+" rows", row.Rows)
					if sealed != nil || len(row.Sealed) == 0 && rows != nil {
						err = q.ResealCall(ctx, row.ID, sealed, rows)
					} else {
						erased, err = erased+1, q.EraseSealedCall(ctx, row.ID)
					}
				}
				return cmp.Or(failure, err)
			})
		}
		if erased == 0 {
			return err
		}
		return errors.Join(err, s.Commit(ctx, func(c *store.Change) error {
			c.Audit(store.System, "unreadable.erased", "", "", "", map[string]any{"records": erased})
			return nil
		}))
	})
	return erased, err
}
