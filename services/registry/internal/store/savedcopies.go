package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/pressly/goose/v3"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project/yamlstream"
)

// splitSavedCopies is migration 9. It is in Go because it reads protobuf messages.
func splitSavedCopies() *goose.Migration {
	return goose.NewGoMigration(9, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
		copies, err := readSavedCopies(ctx, tx)
		for _, saved := range copies {
			err = errors.Join(err, saved.split(ctx, tx))
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, moveAPIAgents+"; drop table put_agents")
		}
		return err
	}}, nil)
}

const moveAPIAgents = `insert into agent_edits (project, agent, path, content, removed, bases, pulled)
	select project, name, 'agents/' || name || file.path, convert_to(file.content, 'UTF8'), file.content = '', '{""}', pulled
	from put_agents, lateral (values ('/agent.yaml', agent_yaml), ('/scenarios/scenarios.yaml', scenarios_yaml)) file (path, content)
	where files is null`

// The audit chain tells whether the project's files may have changed since the agent's copy was taken.
const listSavedCopies = `select p.project, p.name, p.pulled, p.files,
	(select head || coalesce((select string_agg(data, '' order by number) from blob_chunks c where c.upload = b.upload), '')
		from blobs b join projects on b.digest = source_digest where projects.name = p.project),
	exists (select from audit a where a.project = p.project and a.sequence > coalesce(taken.sequence, 0) and (a.action = 'project.pushed'
		or a.action = 'deploy.verdict' and exists (select from versions v where (v.project, v.name) = (a.project, a.subject)
			and v.number::text = a.detail::json ->> 'version' and v.source_digest <> '' and v.state <> 2)))
	from put_agents p, lateral (
		select min(sequence) as sequence from audit where (project, subject, action) = (p.project, p.name, 'agent.put') and sequence > (
			select coalesce(max(sequence), 0) from audit where (project, subject, action) = (p.project, p.name, 'agent.edits_discarded'))
	) taken
	where p.files is not null`

// A savedCopy is all of an agent's files, edited or not, as the editor kept them up to version 7.
type savedCopy struct {
	project, agent        string
	pulled, folderChanged bool
	files, folder         []byte
}

func readSavedCopies(ctx context.Context, tx *sql.Tx) (copies []savedCopy, err error) {
	rows, err := tx.QueryContext(ctx, listSavedCopies)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var c savedCopy
		if err := rows.Scan(&c.project, &c.agent, &c.pulled, &c.files, &c.folder, &c.folderChanged); err != nil {
			return nil, err
		}
		copies = append(copies, c)
	}
	return copies, rows.Err()
}

// split keeps the files that differ from the folder's. If the folder has changed too, nobody can tell which
// side edited such a file, so it gets no base and shows as a conflict.
func (c savedCopy) split(ctx context.Context, tx *sql.Tx) error {
	saved, folder := &bundlerv1.Source{}, &bundlerv1.Source{}
	if err := errors.Join(proto.Unmarshal(c.files, saved), proto.Unmarshal(c.folder, folder)); err != nil {
		return err
	}
	digests := map[string]string{}
	for _, file := range folder.GetFiles() {
		digests[file.GetPath()] = yamlstream.Digest(file.GetContent())
	}
	for _, file := range saved.GetFiles() {
		base := digests[file.GetPath()]
		if base == yamlstream.Digest(file.GetContent()) {
			continue
		}
		bases := []string{base}
		if c.folderChanged && base != "" {
			bases = []string{}
		}
		_, err := tx.ExecContext(
			ctx,
			"insert into agent_edits (project, agent, path, content, bases, pulled) values ($1, $2, $3, coalesce($4::bytea, ''), $5, $6)",
			c.project,
			c.agent,
			file.GetPath(),
			file.GetContent(),
			bases,
			c.pulled,
		)
		if err != nil {
			return err
		}
	}
	return nil
}
