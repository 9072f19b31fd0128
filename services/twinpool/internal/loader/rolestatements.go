package loader

import (
	"context"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

// longestName is the number of bytes that Postgres keeps of a name.
const longestName = 63

func roleName(t sqltext.Token) string {
	if t.Is("current_user") || t.Is("current_role") || t.Is("session_user") {
		return ""
	}
	name := t.Value()
	if len(name) > longestName {
		return strings.ToValidUTF8(name[:longestName], "")
	}
	return name
}

func (s *statement) roleNames(i int) []string {
	var names []string
	for _, i := range s.names(i) {
		names = append(names, roleName(s.at(i)))
	}
	return names
}

// changeRoles is a step that edits the role set, and then the cluster.
func (l *loader) changeRoles(named []string, change func() error) step {
	named = slices.DeleteFunc(slices.Clone(named), func(name string) bool { return !l.roles.isProjects(name) })
	return step{roles: named, effect: func(ctx context.Context) error {
		for _, name := range named {
			l.roles.get(name)
		}
		if err := change(); err != nil {
			return err
		}
		return l.roles.apply(ctx)
	}}
}

// roleStatement handles CREATE, ALTER and DROP of a ROLE, USER or GROUP.
func (l *loader) roleStatement(s *statement) step {
	name := roleName(s.at(2))
	switch {
	case !s.isName(2):
		return step{sql: s.sql}
	case s.starts("drop"):
		names := s.roleNames(s.skip(2, "if exists"))
		return l.changeRoles(nil, func() error { l.roles.drop(names); return nil })
	case s.past(3, "set", "reset", "in database") >= 0:
		return l.roleSetting(s, name)
	case !l.roles.isProjects(name), s.at(2).Is("all"):
		return step{}
	case s.past(3, "add user", "drop user") >= 0:
		members := s.roleNames(5)
		return l.changeRoles(append(members, name), func() error {
			l.roles.setMembership([]string{name}, members, s.at(3).Is("add"))
			return nil
		})
	case s.past(3, "rename to") >= 0:
		return l.renameRole(name, roleName(s.at(5)))
	}
	var (
		attributes      []string
		groups, members []string
	)
	for i := 3; i < len(s.tokens); i++ {
		if list := s.past(i, "in role", "in group"); list >= 0 {
			groups = s.roleNames(list)
			i = list + 2*len(groups) - 2
		} else if list := s.past(i, "role", "user", "admin"); s.isName(list) {
			more := s.roleNames(list)
			members, i = append(members, more...), list+2*len(more)-2
		} else if s.at(i).Kind == sqltext.Word {
			attributes = append(attributes, s.at(i).Value())
		}
		if s.past(i, "in role", "in group") >= 0 { // A list without names.
			i++
		}
	}
	result := l.changeRoles(slices.Concat([]string{name}, groups, members), func() error {
		role := l.roles.get(name)
		if s.starts("create") {
			if role.declared { // The first one counts, as when a block catches duplicate_object.
				return nil
			}
			role.declared = true
		}
		for _, attribute := range attributes {
			role.set(attribute)
		}
		l.roles.setMembership(groups, []string{name}, true)
		l.roles.setMembership([]string{name}, members, true)
		return nil
	})
	if s.starts("create") {
		result.creates = name
	}
	return result
}

// renameRole keeps the old role, which other projects may share, and lets the new one inherit it.
func (l *loader) renameRole(from, to string) step {
	return l.changeRoles([]string{from, to}, func() error {
		old := l.roles.get(from)
		if !old.inherit || !l.roles.isProjects(to) {
			return source.Failf(0, "role %q cannot be renamed on a twin; create it under its last name", from)
		}
		renamed := l.roles.get(to)
		renamed.declared, renamed.superuser, renamed.bypassRLS = true, old.superuser, old.bypassRLS
		l.roles.setMembership([]string{from}, []string{to}, true)
		return nil
	})
}

// membership handles GRANT and REVOKE of roles.
func (l *loader) membership(s *statement) step {
	option := s.past(2, "option for")
	groups, members := s.roleNames(max(1, option)), s.roleNames(s.after(1, "to", "from"))
	if len(groups) == 0 || len(members) == 0 {
		return step{sql: s.sql}
	}
	// On a twin a membership only serves to inherit rights: SET ROLE is the owner's.
	member := s.starts("grant") && s.find(0, "inherit false") < 0
	return l.changeRoles(slices.Concat(groups, members), func() error {
		if option < 0 || s.at(1).Is("inherit") {
			l.roles.setMembership(groups, members, member)
		}
		return nil
	})
}
