package loader

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
)

// A roleSet is the project's roles as its files have described them so far.
type roleSet struct {
	admin      *pgx.Conn
	owner      string
	superusers []string
	byName     map[string]*projectRole
	joined     map[string]bool
}

type projectRole struct {
	// declared says that a file creates the role, rather than only naming it.
	declared                      bool
	superuser, bypassRLS, inherit bool
	// groups may hold built-in roles and superusers, which never reach the cluster.
	groups map[string]bool
}

func (r *projectRole) set(attribute string) {
	name, off := strings.CutPrefix(attribute, "no")
	switch name {
	case "superuser":
		r.superuser = !off
	case "bypassrls":
		r.bypassRLS = !off
	case "inherit":
		r.inherit = !off
	}
}

func newRoleSet(ctx context.Context, admin *pgx.Conn, owner string) (*roleSet, error) {
	s := &roleSet{admin: admin, owner: owner, byName: map[string]*projectRole{}, joined: map[string]bool{}}
	err := admin.QueryRow(ctx, "select array_agg(rolname::text) || '{postgres}' from pg_catalog.pg_roles where rolsuper").
		Scan(&s.superusers)
	return s, err
}

func (s *roleSet) standsForOwner(name string) bool {
	return strings.HasPrefix(name, ownPrefix) || slices.Contains(s.superusers, name)
}

func (s *roleSet) isProjects(name string) bool {
	return !reservedRole(name) && !s.standsForOwner(name)
}

func (s *roleSet) get(name string) *projectRole {
	if s.byName[name] == nil {
		s.byName[name] = &projectRole{inherit: true, groups: map[string]bool{}}
	}
	return s.byName[name]
}

// ensure creates the roles that are new, and clears what another project left on them.
func (s *roleSet) ensure(ctx context.Context, names []string) error {
	before := len(s.byName)
	for _, name := range names {
		s.get(name)
	}
	if len(s.byName) == before {
		return nil
	}
	return s.apply(ctx)
}

func (s *roleSet) apply(ctx context.Context) error {
	if err := ApplyRoles(ctx, s.admin, s.list()); err != nil {
		return err
	}
	var fresh []string
	for name := range s.byName {
		if !s.joined[name] {
			s.joined[name], fresh = true, append(fresh, pgtext.Ident(name))
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	return asAdmin(ctx, s.admin, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "grant "+strings.Join(fresh, ", ")+" to "+pgtext.Ident(s.owner))
		return err
	})
}

func (s *roleSet) setMembership(groups, members []string, on bool) {
	for _, member := range members {
		if !s.isProjects(member) {
			continue
		}
		for _, group := range groups {
			if on {
				s.get(member).groups[group] = true
			} else {
				delete(s.get(member).groups, group)
			}
		}
	}
}

// drop only forgets roles, since other projects' databases may depend on them.
func (s *roleSet) drop(names []string) {
	for _, name := range names {
		delete(s.byName, name)
	}
	s.setMembership(names, slices.Collect(maps.Keys(s.byName)), false)
}

func (s *roleSet) list() []Role {
	var roles []Role
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		r := s.byName[name]
		role := Role{Name: name, BypassRLS: r.bypassRLS || r.superuser, Inherit: r.inherit}
		for _, group := range slices.Sorted(maps.Keys(r.groups)) {
			if s.byName[group] != nil {
				role.MemberOf = append(role.MemberOf, group)
			}
		}
		roles = append(roles, role)
	}
	return roles
}

// adoptReferenced adds the roles that dynamic SQL used and the cluster happened to have.
func (s *roleSet) adoptReferenced(ctx context.Context) error {
	var names []string
	err := asAdmin(ctx, s.admin, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `select array_agg(distinct pg_get_userbyid(refobjid)::text) from pg_shdepend
			where refclassid = 'pg_authid'::regclass and dbid = (select oid from pg_database where datname = current_database())`).Scan(&names)
	})
	if err != nil {
		return err
	}
	return s.ensure(ctx, slices.DeleteFunc(names, func(name string) bool { return !s.isProjects(name) }))
}

func (s *roleSet) checkSession(name string) error {
	switch {
	case name == "" || s.byName[name] != nil:
		return nil
	case !s.isProjects(name):
		return &Failure{Path: projectFile, Message: fmt.Sprintf(
			"session role %q is a superuser or a reserved role; name one of the project's, or none to run as the tables' owner",
			name)}
	}
	return &Failure{Path: projectFile, Message: fmt.Sprintf("session role %q is not created or granted anything in the schema%s",
		name, suggest.Hint(name, slices.Collect(maps.Keys(s.byName))))}
}

// allDataGrants spell out the rights of superusers, pg_read_all_data and pg_write_all_data,
// because the real ones would also reach a twin's journal.
func (s *roleSet) allDataGrants() []string {
	var grants []string
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		role := s.byName[name]
		inherits := func(group string) bool { return role.inherit && role.groups[group] }
		if role.superuser || slices.ContainsFunc(s.superusers, inherits) {
			grants = append(grants, call("grant_everywhere", name, "all", "all"))
		}
		if inherits("pg_read_all_data") {
			grants = append(grants, call("grant_everywhere", name, "select", "select"))
		}
		if inherits("pg_write_all_data") {
			grants = append(grants, call("grant_everywhere", name, "insert, update, delete", "update"))
		}
	}
	return grants
}
