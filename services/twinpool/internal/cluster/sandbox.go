package cluster

import (
	"context"
	"errors"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
)

const sandboxMark = "_box_"

// sandboxSQL puts a live database's journal in the place of a twin's. The twin's table stays and takes no
// entries, since pg_notify and setval name it.
var sandboxSQL = `set session_replication_role = replica;
	drop function shipyard.record_command, shipyard.record cascade;
	create function shipyard.discard() returns trigger language plpgsql as 'begin return null; end';
	create trigger discard before insert on shipyard.journal for each row execute function shipyard.discard();
` + liverows.InstallSQL("public", nil)

// Sandbox makes a project's lasting clone, unless it is there and is not to be reset.
func (c *Cluster) Sandbox(ctx context.Context, t *Template, project string, reset bool) (name string, made bool, err error) {
	name = t.Name + sandboxMark + blobs.Digest([]byte(project))[len("sha256:"):][:16]
	existing, err := c.names(ctx, "select datname from pg_database where datname = $1", name)
	if err != nil || len(existing) > 0 && !reset {
		return name, false, err
	}
	// It takes its name last, so that one which was cut off is only a slot that cannot be opened.
	slot, err := c.Clone(ctx, t)
	if err != nil {
		return name, false, err
	}
	admin, err := c.connect(ctx, c.base.User, slot)
	if err != nil {
		return name, false, err
	}
	_, err = admin.Exec(ctx, sandboxSQL)
	if err := errors.Join(err, admin.Close(ctx), c.disconnect(ctx, slot, ""), c.DropSlot(ctx, name)); err != nil {
		return name, false, err
	}
	return name, true, c.exec(ctx, "alter database %[1]s rename to %[2]s; alter role %[1]s rename to %[2]s", slot, name)
}
