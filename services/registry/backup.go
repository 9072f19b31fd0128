package registry

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/shipyard-dev/shipyard/services/registry/internal/seal"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// Backup writes the database as of one moment, bundles included. It is safe while replicas run.
func Backup(ctx context.Context, url string, archive *zip.Writer) error {
	s, err := store.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.Dump(ctx, archive)
}

// What was under way at the backup may have been finished since. A call must not run again, nor a gate pass
// that was blocked. This runs on the backup's own schema, so it names only what the oldest has.
const distrust = `with gates as (update gates set twins = 'restored' where state = 'running'),
	runs as (update runs set holder = '' where holder <> '')
	update calls set state = 8, transaction = '', updated_at = now(), result = 'The server was restored from a backup, and whether this ran since cannot be told.'
	where state in (1, 2, 3)`

// Restore fills an empty database, and returns how many calls a person has to settle. It commits only if ready succeeds.
func Restore(ctx context.Context, url string, archive fs.FS, ready func() error) (unsure int, err error) {
	s, err := store.Connect(ctx, url)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	err = s.Load(ctx, archive, func(tx pgx.Tx) error {
		changed, err := tx.Exec(ctx, distrust)
		if unsure = int(changed.RowsAffected()); err != nil {
			return err
		}
		return ready()
	})
	if errors.Is(err, store.ErrNotEmpty) || errors.Is(err, store.ErrNotBackup) || errors.Is(err, store.ErrNewer) {
		return 0, status.Errorf(codes.InvalidArgument, "nothing was restored: %v", err)
	}
	if err != nil {
		return 0, err
	}
	return unsure, (&Registry{store: s}).commit(ctx, func(c *change) error {
		c.audit(system, "backup.restored", "", "", "", map[string]any{"unknown_calls": unsure})
		return nil
	})
}

// Reseal encrypts every conversation and call with the newest key. It is safe while replicas run.
func Reseal(ctx context.Context, url string, keys func() ([][32]byte, error)) error {
	sealer, err := seal.New(keys)
	if err != nil {
		return err
	}
	s, err := store.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer s.Close()
	var failure error
	again := func(id string, sealed []byte) []byte {
		content := &emptypb.Empty{} // It keeps the fields that it does not know.
		if failure = cmp.Or(failure, sealer.Open(id, sealed, content)); failure == nil && len(sealed) > 0 {
			sealed, failure = sealer.Seal(id, content)
		}
		return sealed
	}
	for run, call, more := "", "", true; more && err == nil; {
		err = s.Transact(ctx, func(q *store.Queries) error {
			runs, err := q.ListSealedRuns(ctx, run)
			for _, row := range runs {
				run, err = row.ID, errors.Join(err, q.ResealRun(ctx, row.ID, again(row.ID, row.State), again(row.ID+" trace", row.Trace)))
			}
			if more = len(runs) > 0; more || err != nil {
				return cmp.Or(failure, err)
			}
			calls, err := q.ListSealedCalls(ctx, call)
			for _, row := range calls {
				call, more, err = row.ID, true, errors.Join(err, q.ResealCall(ctx, row.ID, again(row.ID, row.Sealed)))
			}
			return cmp.Or(failure, err)
		})
	}
	return err
}
