// Package retention deletes old runs and gates, and the files that nothing names any more.
package retention

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A Service applies a policy. Replicas take turns at it.
type Service struct {
	Store  *store.Store
	Policy Policy
}

// Policy says how long things are kept. Zero means for ever.
type Policy struct {
	// Runs counts from a run's last activity, and Gates from a verdict.
	Runs, Gates time.Duration
	// Files is for those that nothing names any more. It must be above an hour, which is how late a use may be noted.
	Files time.Duration
	// Stream is for the audit stream. The chain in Postgres is never cut.
	Stream time.Duration
	// Every is how often one of the replicas does the work.
	Every time.Duration
}

// Apply never removes what a version needs that can be made live.
func (s *Service) Apply(ctx context.Context) error {
	if due, err := s.Store.ClaimChore(ctx, "retention", s.Policy.Every.Seconds()); due == 0 || err != nil {
		return err
	}
	runs, runsErr := dropOld(ctx, s.Policy.Runs, s.Store.DropOldRuns)
	gates, gatesErr := dropOld(ctx, s.Policy.Gates, s.Store.DropOldGates)
	files, filesErr := dropOld(ctx, s.Policy.Files, s.dropUnusedFiles)
	err := errors.Join(runsErr, gatesErr, filesErr, s.Store.DropStrayChunks(ctx))
	if runs+gates+files == 0 {
		return err
	}
	slog.InfoContext(ctx, "retention removed old data", "runs", runs, "gates", gates, "files", files)
	return errors.Join(err, s.Store.Commit(ctx, func(c *store.Change) error {
		c.Audit(store.System, "retention.applied", "", "", "", map[string]any{"runs": runs, "gates": gates, "files": files})
		return nil
	}))
}

func dropOld(
	ctx context.Context,
	keep time.Duration,
	drop func(context.Context, time.Time) (int64, error),
) (total int64, err error) {
	for dropped := int64(1); keep > 0 && dropped > 0 && err == nil; total += dropped {
		dropped, err = drop(ctx, time.Now().Add(-keep))
	}
	return total, err
}

// dropUnusedFiles takes any text that looks like a digest for a use, so that no kind of reference can be missed.
func (s *Service) dropUnusedFiles(ctx context.Context, before time.Time) (int64, error) {
	idle, err := s.Store.ListIdleBlobs(ctx, before)
	if len(idle) == 0 || err != nil {
		return 0, err
	}
	uses := uses{seen: map[string]bool{}, digest: regexp.MustCompile(`sha256:[0-9a-f]{64}`)}
	if err := s.Store.EachNameInUse(ctx, uses.scan); err != nil {
		return 0, err
	}
	// A file that was used lately may be about to be named, and with it all that it names. These are listed
	// last, to take in what was uploaded while the rows were read.
	recent, err := s.Store.ListRecentBlobs(ctx, before)
	for _, digest := range recent {
		uses.scan([]byte(digest))
	}
	if err := errors.Join(err, uses.follow(ctx, store.Files{Queries: s.Store.Queries})); err != nil {
		return 0, err
	}
	return s.Store.DropBlobs(ctx, slices.DeleteFunc(idle, func(digest string) bool { return uses.seen[digest] }), before)
}

// uses collects the digests that can be reached.
type uses struct {
	digest *regexp.Regexp
	seen   map[string]bool
	unread []string
}

func (u *uses) scan(content []byte) {
	for _, found := range u.digest.FindAll(content, -1) {
		if digest := string(found); !u.seen[digest] {
			u.seen[digest], u.unread = true, append(u.unread, digest)
		}
	}
}

func (u *uses) follow(ctx context.Context, files store.Files) error {
	const overlap = len("sha256:") + 64
	for len(u.unread) > 0 {
		digest := u.unread[0]
		u.unread = u.unread[1:]
		var tail []byte
		for number, last := int32(0), false; !last; number++ {
			chunk, isLast, err := files.Chunk(ctx, digest, number)
			if last = isLast; err != nil && !errors.Is(err, store.ErrNoFile) {
				return err
			}
			u.scan(append(tail, chunk...))
			tail = slices.Clone(chunk[max(0, len(chunk)-overlap):])
		}
	}
	return nil
}
