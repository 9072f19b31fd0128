package loader

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// ownPrefix starts the names of Shipyard's own roles.
const ownPrefix = "shipyard_"

// Role is a project's role as a twin has it. It cannot log in.
type Role struct {
	Name               string
	BypassRLS, Inherit bool
	MemberOf           []string
}

func reservedRole(name string) bool {
	return name == "" || name == "public" || name == "none" || strings.HasPrefix(name, "pg_") ||
		strings.HasPrefix(name, ownPrefix)
}

// ApplyRoles makes the named roles of the cluster exactly so, in one transaction. They lose all
// other groups and members, except members that are Shipyard's own.
func ApplyRoles(ctx context.Context, admin *pgx.Conn, roles []Role) error {
	wanted := make(map[string]Role, len(roles))
	names := make([]string, len(roles))
	for i, role := range roles {
		wanted[role.Name], names[i] = role, role.Name
	}
	return asAdmin(ctx, admin, func(tx pgx.Tx) error {
		attributes, err := attributeChanges(ctx, tx, names, wanted)
		if err != nil {
			return err
		}
		memberships, err := membershipChanges(ctx, tx, names, wanted)
		if err != nil {
			return err
		}
		if changes := slices.Concat(attributes, memberships); len(changes) > 0 {
			_, err = tx.Exec(ctx, strings.Join(changes, ";"))
		}
		return err
	})
}

// asAdmin runs a transaction in which no function of the user's can stand in for a built-in one.
// It queues with others on a shared catalogue, because advisory locks stop at a database.
func asAdmin(ctx context.Context, admin *pgx.Conn, change func(pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, admin, func(tx pgx.Tx) error {
		if _, err := tx.Exec(
			ctx,
			"set local search_path = pg_catalog; lock pg_auth_members in share row exclusive mode",
		); err != nil {
			return err
		}
		return change(tx)
	})
}

func attributeChanges(ctx context.Context, tx pgx.Tx, names []string, wanted map[string]Role) ([]string, error) {
	type state struct{ superuser, powerful, bypassRLS, inherit bool }
	var (
		existing = map[string]state{}
		name     string
		s        state
	)
	rows, _ := tx.Query(ctx, `select rolname::text, rolsuper, rolcanlogin or rolcreaterole or rolcreatedb or rolreplication,
		rolbypassrls, rolinherit from pg_roles where rolname = any($1)`, names)
	_, err := pgx.ForEachRow(rows, []any{&name, &s.superuser, &s.powerful, &s.bypassRLS, &s.inherit}, func() error {
		existing[name] = s
		return nil
	})
	if err != nil {
		return nil, err
	}
	var changes []string
	no := map[bool]string{false: "no"}
	for _, name := range names {
		role, verb := wanted[name], "create"
		is, exists := existing[name]
		switch {
		case is.superuser || reservedRole(name):
			return nil, fmt.Errorf("role %q is not a project's to change", name)
		case exists && is == state{bypassRLS: role.BypassRLS, inherit: role.Inherit}:
			continue
		case exists:
			verb = "alter"
		}
		changes = append(changes, fmt.Sprintf("%s role %s nologin nocreaterole nocreatedb noreplication %sbypassrls %sinherit",
			verb, pgtext.Ident(name), no[role.BypassRLS], no[role.Inherit]))
	}
	return changes, nil
}

func membershipChanges(ctx context.Context, tx pgx.Tx, names []string, wanted map[string]Role) ([]string, error) {
	var (
		changes       []string
		kept          = map[[2]string]bool{}
		group, member string
		inherit       *bool
	)
	// From Postgres 16, a membership remembers whether its member inherited when it was granted.
	rows, _ := tx.Query(ctx, `select g.rolname::text, m.rolname::text, (to_jsonb(a) ->> 'inherit_option')::bool
		from pg_auth_members a join pg_roles g on g.oid = a.roleid join pg_roles m on m.oid = a.member
		where (g.rolname = any($1) or m.rolname = any($1)) and not starts_with(m.rolname, $2)`, names, ownPrefix)
	_, err := pgx.ForEachRow(rows, []any{&group, &member, &inherit}, func() error {
		if role := wanted[member]; slices.Contains(role.MemberOf, group) && (inherit == nil || *inherit == role.Inherit) {
			kept[[2]string{group, member}] = true
		} else {
			changes = append(changes, "revoke "+pgtext.Ident(group)+" from "+pgtext.Ident(member)+" cascade")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, member := range names {
		for _, group := range wanted[member].MemberOf {
			if _, ok := wanted[group]; !ok {
				return nil, fmt.Errorf("role %q is a member of %q, which is not one of the project's", member, group)
			}
			if !kept[[2]string{group, member}] {
				changes = append(changes, "grant "+pgtext.Ident(group)+" to "+pgtext.Ident(member))
			}
		}
	}
	return changes, nil
}
