package store

import (
	"archive/zip"
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/project/yamlstream"
)

func encodeFiles(pathsAndTexts ...string) []byte {
	source := &bundlerv1.Source{}
	for pair := range slices.Chunk(pathsAndTexts, 2) {
		source.Files = append(source.Files, &bundlerv1.SourceFile{Path: "agents/" + pair[0], Content: []byte(pair[1])})
	}
	encoded, _ := proto.Marshal(source)
	return encoded
}

func TestTheEditsOfVersion7SurviveAnUpgradeAndARestore(t *testing.T) {
	t.Parallel()
	ctx, must := t.Context(), mustFor(t)
	old, url := ofVersion7(t)
	exec := func(sql string, args ...any) {
		_, err := old.pool.Exec(ctx, sql, args...)
		must(err)
	}
	digest, err := blobs.New(Files{old.Queries}).
		Put(ctx, encodeFiles("early/agent.yaml", "pushed", "late/agent.yaml", "base", "late/scenarios/s.yaml", "same"))
	must(err)
	exec("insert into projects values ('p', $1, 1)", digest)
	exec(
		"insert into put_agents values ('p', 'early', '', '', false, $1), ('p', 'late', '', '', true, $2), ('p', 'made', 'by API', '', false, null)",
		encodeFiles("early/agent.yaml", "edited"),
		encodeFiles("late/agent.yaml", "edited", "late/scenarios/s.yaml", "same", "late/scenarios/t.yaml", "new"),
	)
	for i, entry := range [][2]string{{"agent.put", "early"}, {"project.pushed", "p"}, {"agent.put", "late"}, {"deploy.verdict", "late"}} {
		exec(`insert into audit values ($1, now(), 'ada', $2, 'p', '', $3, '{"version": 1}', '', '')`, i+1, entry[0], entry[1])
	}

	var backup bytes.Buffer
	archive := zip.NewWriter(&backup)
	must(old.Dump(ctx, archive), archive.Close())
	saved, zipErr := zip.NewReader(bytes.NewReader(backup.Bytes()), int64(backup.Len()))
	restored, err := Connect(ctx, pgtest.URL(t))
	must(zipErr, err)
	defer restored.Close()
	must(restored.Load(ctx, saved, func(pgx.Tx) error { return nil }))
	upgraded, err := Open(ctx, url)
	must(err)
	defer upgraded.Close()

	want := []string{
		`agents/early/agent.yaml "edited" from [], pulled false, removed false`,
		`agents/late/agent.yaml "edited" from ["` + yamlstream.Digest([]byte("base")) + `"], pulled true, removed false`,
		`agents/late/scenarios/t.yaml "new" from [""], pulled true, removed false`,
		`agents/made/agent.yaml "by API" from [""], pulled false, removed false`,
		`agents/made/scenarios/scenarios.yaml "" from [""], pulled false, removed true`,
	}
	for name, s := range map[string]*Store{"upgraded": upgraded, "restored": restored} {
		edits, err := s.ListEdits(ctx, "p", "")
		var got []string
		for _, e := range edits {
			got = append(got, fmt.Sprintf("%s %q from %q, pulled %t, removed %t", e.Path, e.Content, e.Bases, e.Pulled, e.Removed))
		}
		if must(err); !slices.Equal(got, want) {
			t.Errorf("the %s database has %q", name, got)
		}
	}
}
