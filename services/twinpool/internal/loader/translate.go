package loader

import (
	"context"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

// SQLSTATEs.
const (
	insufficientPrivilege = "42501"
	undefinedObject       = "42704"
	notInPrerequisite     = "55000"
	foreignDataError      = "HV000"
)

// A step is what a user's statement becomes. The zero step does nothing.
type step struct {
	// roles must exist first.
	roles []string
	// sql runs as the owner.
	sql string
	// effect, in place of sql, changes something outside the database.
	effect func(context.Context) error
	// creates is the role that effect declares.
	creates string
}

// Things that belong to the server around a database, or would reach out of it.
var (
	leftOutObjects = []string{
		"database", "tablespace", "publication", "subscription", "event trigger", "user mapping for", "user mapping if",
	}
	leftOutStatements = []string{
		"security label", "alter foreign data wrapper", "checkpoint",
		"comment on extension", "comment on role", "comment on foreign data wrapper", "comment on language",
		"select * from pg_catalog . pg_restore_relation_stats", "select * from pg_catalog . pg_restore_attribute_stats",
	}
	leftOutSettings = []string{
		"default_tablespace", "temp_tablespaces", "statement_timeout", "lock_timeout", "transaction_timeout",
	}
)

// translate decides what to do for a statement that was written for a superuser on another
// server. It guards nothing: what it leaves alone, the owner's lack of rights stops.
func (l *loader) translate(s *statement) step {
	object := s.past(0, "create", "alter", "drop", "comment on")
	switch {
	case s.starts("alter database"):
		return l.alterDatabase(s)
	case s.starts("create database"):
		return l.createDatabase(s)
	case s.starts(leftOutStatements...), s.past(object, leftOutObjects...) >= 0:
		return step{}
	case s.past(object, "role", "user", "group") >= 0 && !s.starts("comment"):
		return l.roleStatement(s)
	case s.past(object, "extension") >= 0, s.past(object, "foreign data wrapper") >= 0:
		return l.extensionStatement(s)
	case s.starts("grant", "revoke") && s.find(0, "on") < 0:
		return l.membership(s)
	case s.starts("grant", "revoke", "alter default privileges"):
		return l.privileges(s)
	case s.starts("set", "reset"):
		return l.setting(s)
	case s.starts("refresh materialized view"): // One over a foreign table stays empty.
		return step{sql: attempt(s.sql, foreignDataError, notInPrerequisite)}
	case s.starts("select", "perform"):
		return step{sql: replicationRoleCalls(s)}
	case s.starts("alter table") && s.past(len(s.tokens)-3, "disable trigger all", "enable trigger all") >= 0:
		return allTriggers(s)
	}
	dropTablespaces(s)
	return l.ownership(s)
}

func (l *loader) alterDatabase(s *statement) step {
	if owner := s.past(3, "owner to"); s.isName(owner) { // A database's owner owns schema public.
		roles := l.nameRoles(s, owner)
		if len(roles) == 0 {
			return step{}
		}
		return step{roles: roles, sql: attempt("GRANT ALL ON SCHEMA public TO "+pgtext.Ident(roles[0]), "3F000")}
	}
	return l.storeSetting(s, 3, l.ofDatabase)
}

func (l *loader) setting(s *statement) step {
	name, scope := 1, ""
	if s.past(1, "session authorization") < 0 {
		name = s.skip(1, "session", "local")
	}
	if s.at(1).Is("local") {
		scope = "LOCAL "
	}
	value := s.past(name+1, "to", "=")
	if role := s.past(name, "role", "session authorization"); role >= 0 {
		role = max(role, value)
		if roles := l.nameRoles(s, role); len(roles) > 0 && !s.at(role).Is("default") {
			return step{roles: roles, sql: "SET " + scope + "ROLE " + pgtext.Ident(roles[0])}
		}
		return step{sql: "SET " + scope + "ROLE NONE"}
	}
	switch setting := s.at(name).Value(); {
	case setting == "session_replication_role":
		mode := s.at(value).Value()
		if value < 0 || s.at(value).Is("default") {
			mode = "origin"
		}
		return step{sql: call("set_config", setting, mode, map[string]string{"": "false", "LOCAL ": "true"}[scope])}
	case slices.Contains(leftOutSettings, setting):
		return step{}
	case value >= 0 && !strings.HasPrefix(setting, "transaction_"):
		return step{sql: attempt(s.sql, undefinedObject, insufficientPrivilege)}
	}
	return step{sql: s.sql}
}

func replicationRoleCalls(s *statement) string {
	for i := range s.tokens {
		if arg := s.past(i, "pg_catalog . set_config (", "set_config ("); s.at(arg).Value() == "session_replication_role" {
			s.replace(i, arg, "pg_shipyard_load.set_config(")
		}
	}
	return s.edited()
}

// allTriggers needs a superuser only because foreign keys are triggers too.
func allTriggers(s *statement) step {
	action := len(s.tokens) - 3
	table := s.skip(s.skip(2, "if exists"), "only")
	name := s.text(table, action)
	if s.at(2).Is("if") {
		return step{sql: attempt(call("switch_triggers", name, s.at(action).Value()), "42P01")}
	}
	return step{sql: call("switch_triggers", name, s.at(action).Value())}
}

func dropTablespaces(s *statement) {
	if !s.starts("create", "alter") {
		return
	}
	for i, t := range s.tokens {
		switch {
		case !t.Is("tablespace") || !s.isName(i+1):
		case s.past(i-2, "using index") >= 0:
			s.replace(i-2, i+2, "")
		case s.at(i - 1).Is("set"):
			s.replace(i+1, i+2, "pg_default")
		case s.at(i - 1).Is(")"), s.starts("create materialized view") && s.at(i+2).Is("as"):
			s.replace(i, i+2, "")
		}
	}
}

// privileges handles GRANT and REVOKE on objects.
func (l *loader) privileges(s *statement) step {
	on := s.after(0, "on")
	grantees := s.after(on, "to", "from")
	if by := s.find(grantees, "granted by"); by >= 0 && s.isName(by+2) {
		s.replace(by, by+3, "")
	}
	roles := l.nameRoles(s, s.skip(grantees, "group"))
	if s.starts("alter") {
		roles = append(roles, l.nameRoles(s, s.after(0, "for role", "for user"))...)
	}
	if kind := s.past(on, "database", "tablespace", "parameter", "foreign data wrapper", "language"); kind >= 0 &&
		kind < grantees && s.isName(kind) {
		return step{roles: roles}
	}
	if i := s.find(0, "maintain"); l.version < 17 && i >= 0 && i < on {
		switch {
		case s.at(i - 1).Is(","):
			s.replace(i-1, i+1, "")
		case s.at(i + 1).Is(","):
			s.replace(i, i+2, "")
		default:
			return step{roles: roles}
		}
	}
	if s.past(on, "function", "all functions", "all routines") >= 0 { // Those of extensions are not the owner's to give.
		return step{roles: roles, sql: attempt(s.edited(), insufficientPrivilege)}
	}
	return step{roles: roles, sql: s.edited()}
}

// ownership handles the remaining statements that name roles.
func (l *loader) ownership(s *statement) step {
	var roles []string
	switch owner := s.after(0, "owner to"); {
	case s.starts("alter") && s.find(0, "rename") >= 0:
	case s.starts("create policy", "alter policy"):
		roles = l.nameRoles(s, s.after(0, "to"))
	case s.starts("create schema"):
		authorization := s.after(0, "authorization")
		roles = l.nameRoles(s, authorization)
		if unnamed := s.skip(2, "if not exists"); authorization == unnamed+1 && s.isName(authorization) {
			s.replace(unnamed, authorization, pgtext.Ident(s.at(authorization).Value())+" AUTHORIZATION")
		}
	case s.starts("reassign owned by", "drop owned by"):
		roles = append(l.nameRoles(s, 3), l.nameRoles(s, s.after(3, "to"))...)
	case s.starts("alter") && s.isName(owner):
		if strings.HasPrefix(s.at(owner).Value(), "pg_") {
			s.replace(owner, owner+1, pgtext.Ident(l.OwnerRole))
		}
		if roles = l.nameRoles(s, owner); len(roles) > 0 {
			schema := ""
			if dot := slices.IndexFunc(s.tokens, func(t sqltext.Token) bool { return t.Is(".") }); dot > 0 {
				schema = s.at(dot - 1).Value()
			}
			return step{roles: roles, sql: call("change_owner", s.edited(), roles[0], schema)}
		}
	}
	return step{roles: roles, sql: s.edited()}
}

// nameRoles returns the project's roles in the list at i, and puts the owner in the place of superusers.
func (l *loader) nameRoles(s *statement, i int) []string {
	var roles []string
	for _, i := range s.names(i) {
		switch name := roleName(s.at(i)); {
		case l.roles.standsForOwner(name):
			s.replace(i, i+1, pgtext.Ident(l.OwnerRole))
		case l.roles.isProjects(name) && !s.at(i).Is("default"):
			roles = append(roles, name)
		}
	}
	return roles
}
