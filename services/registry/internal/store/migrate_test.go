package store

import (
	"bytes"
	"errors"
	"testing"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

func TestReplicasThatStartTogetherMigrateOnce(t *testing.T) {
	t.Parallel()
	for name, from := range map[string]int64{"an empty database": 0, "the first release's": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := pgtest.URL(t)
			s, err := Connect(t.Context(), url)
			if err == nil && from > 0 {
				err = s.migrate(t.Context(), from)
				_, insertErr := s.pool.Exec(
					t.Context(),
					"insert into gates (id, request, state, total) values ('cut', '', 'running', 7), ('over', '', 'done', 3)",
				)
				err = errors.Join(err, insertErr)
			}
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			var replicas errgroup.Group
			for range 4 {
				replicas.Go(func() error {
					replica, err := Open(t.Context(), url)
					if err == nil {
						replica.Close()
					}
					return err
				})
			}
			var repeats int
			const countRepeats = "select count(*) - count(distinct version_id) from goose_db_version"
			err = errors.Join(replicas.Wait(), s.pool.QueryRow(t.Context(), countRepeats).Scan(&repeats))
			if err != nil || repeats > 0 {
				t.Fatalf("%d migrations ran twice: %v", repeats, err)
			}
			if gate, _ := s.GetGate(t.Context(), "cut"); from > 0 && (gate.Queued != 7 || gate.Twins == "") {
				t.Errorf("a gate that was running could be played again on other twins: %+v", gate)
			}
			const laterRelease = "insert into goose_db_version (version_id, is_applied) values (9999, true)"
			if _, err = s.pool.Exec(t.Context(), laterRelease); err == nil {
				_, err = Open(t.Context(), url)
			}
			if !errors.Is(err, ErrNewer) {
				t.Errorf("a later release's database gives %v", err)
			}
		})
	}
}

func TestAFileComesBackWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	s, err := Open(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	files := blobs.New(Files{s.Queries})
	rapid.Check(t, func(r *rapid.T) {
		size := max(
			0,
			rapid.SampledFrom([]int{0, 0, 0, 1, 2}).Draw(r, "chunks")*blobs.ChunkBytes+rapid.IntRange(-1, 1).Draw(r, "more"),
		)
		content := bytes.Repeat([]byte{rapid.Byte().Draw(r, "filler")}, size)
		other := blobs.Digest(append(content[:size:size], "and more"...))
		if err := files.Write(t.Context(), other, bytes.NewReader(content)); !errors.Is(err, blobs.ErrMismatch) {
			r.Fatalf("content under another digest gives %v", err)
		}
		if _, err := files.Get(t.Context(), other); !errors.Is(err, ErrNoFile) {
			r.Fatalf("what was refused gives %v", err)
		}
		digest, err := files.Put(t.Context(), content)
		if got, getErr := files.Get(t.Context(), digest); errors.Join(err, getErr) != nil || !bytes.Equal(got, content) {
			r.Fatalf("%d bytes came back as %d: %v, %v", size, len(got), err, getErr)
		}
	})
}
