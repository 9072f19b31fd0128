package registry

import (
	"archive/zip"
	"context"
	"errors"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/services/registry/internal/gates"
	"github.com/shipyard-dev/shipyard/services/registry/internal/seal"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// Backup writes the database as of one moment, bundles included. It is safe while replicas run.
func Backup(ctx context.Context, url string, keys func() ([][32]byte, error), archive *zip.Writer) error {
	return withKeys(ctx, url, keys, func(s *store.Store, sealer seal.Sealer) error {
		if err := s.Dump(ctx, archive); err != nil {
			return err
		}
		return checkDataKey(ctx, s, sealer)
	})
}

// What was under way at the backup may have been finished since. A call must not run again, nor a gate pass
// that was blocked. This runs on the backup's own schema, so it names only what the oldest has.
const distrust = `with gates as (update gates set twins = '` + gates.Restored + `' where state <> 'done'),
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
	return unsure, s.Commit(ctx, func(c *store.Change) error {
		c.Audit(store.System, "backup.restored", "", "", "", map[string]any{"unknown_calls": unsure})
		return nil
	})
}
