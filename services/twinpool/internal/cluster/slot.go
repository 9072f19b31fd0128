package cluster

import (
	"context"
	"crypto/rand"
	"strings"
)

// A slot's database and its role share a name. No name is used twice, so a holder that was shut
// out can never reach a later twin.
const slotMark = "_slot_"

// Slots lists the template's clones.
func (c *Cluster) Slots(ctx context.Context, t *Template) ([]string, error) {
	return c.names(ctx, "select datname from pg_database where starts_with(datname, $1) order by oid desc", t.Name+slotMark)
}

// Clone makes a slot that only its own role and the keeper can connect to. After an error, a part of it may be there.
func (c *Cluster) Clone(ctx context.Context, t *Template) (string, error) {
	slot := t.Name + slotMark + strings.ToLower(rand.Text()[:10])
	if err := c.exec(ctx, "create database %s template %s strategy file_copy allow_connections false", slot, t.Name); err != nil {
		return slot, err
	}
	// The keeper joins the slot's role to be able to read the tables that a tool creates.
	return slot, c.exec(ctx, `create role %[1]s in role %[2]s role %[3]s;
		revoke all on database %[1]s from public; grant all on database %[1]s to %[1]s, %[3]s;
		alter database %[1]s allow_connections true`, slot, ownerOf(t.Name), keeperOf(t.Name))
}

// Admit shuts out whoever used the slot under an earlier pool, and returns new URLs for its holder
// and its keeper.
func (c *Cluster) Admit(ctx context.Context, t *Template, slot string) (holderURL, keeperURL string, err error) {
	if err := c.disconnect(ctx, slot, ""); err != nil {
		return "", "", err
	}
	holder, err := c.admit(ctx, slot)
	if err != nil {
		return "", "", err
	}
	if err := c.exec(ctx, "alter role %[1]s reset all; alter role %[1]s in database %[1]s reset all", slot); err != nil {
		return "", "", err
	}
	if settings := t.Loaded.Settings.List(); len(settings) > 0 {
		// As a parameter, because they are the user's text.
		if _, err := c.admin.Exec(ctx, `insert into pg_db_role_setting select oid, 0, $2::text[] from pg_database d
			where datname = $1 and not exists (select from pg_db_role_setting where setdatabase = d.oid and setrole = 0)`, slot, settings); err != nil {
			return "", "", err
		}
	}
	return c.url(holder, slot), c.KeeperURL(t, slot), c.disconnect(ctx, slot, "")
}

// KeeperURL connects to a slot as the role that reads and undoes its journal.
func (c *Cluster) KeeperURL(t *Template, slot string) string { return c.url(t.keeper, slot) }

// Fence returns once the slot's holder has no session and can open none.
func (c *Cluster) Fence(ctx context.Context, t *Template, slot string) error {
	// A session that is altering its own role would block the next statement.
	if err := c.disconnect(ctx, slot, keeperOf(t.Name)); err != nil {
		return err
	}
	if err := c.exec(ctx, "alter role %s nologin", slot); err != nil {
		return err
	}
	return c.disconnect(ctx, slot, keeperOf(t.Name))
}

// DropSlot removes a slot and its role.
func (c *Cluster) DropSlot(ctx context.Context, slot string) error {
	if err := c.dropDatabase(ctx, slot); err != nil {
		return err
	}
	// A tool may have altered the project's role that it took. Such a role otherwise has no password and no settings.
	_, err := c.admin.Exec(ctx, `with taken as (
		select roleid from pg_auth_members where member in (select roleid from pg_auth_members where member = to_regrole($1::text))
	), settings as (delete from pg_db_role_setting where setrole in (table taken))
	update pg_authid set rolpassword = null where oid in (table taken) and rolpassword is not null`, slot)
	if err != nil {
		return err
	}
	return c.exec(ctx, "drop role if exists %s", slot)
}
