package loader

import (
	"slices"
	"testing"
)

func FuzzTranslate(f *testing.F) {
	for _, sql := range []string{
		"create user a with superuser in role b, postgres admin c", "grant a, pg_monitor to b with inherit false",
		"alter default privileges for role a grant select, maintain on tables to group b granted by c",
		"alter table only s.t owner to shipyard_x", "create schema authorization postgres",
		"set local session authorization 'a'",
		"create table t (a int unique using index tablespace x) tablespace y", "alter database d set search_path = a, 'b'",
		"begin if not exists (select from pg_catalog.pg_roles) then create role a; execute 'x' || y using z; end if; end",
		"create extension if not exists citext version '1' schema s", "alter table if exists t disable trigger all",
	} {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		l := &loader{
			Target:     Target{OwnerRole: ownerRole},
			roles:      &roleSet{superusers: []string{"postgres"}},
			extensions: map[string]extension{"citext": {trusted: true}},
		}
		b := &block{loader: l}
		b.rewrite(parse(sql))
		for _, role := range slices.Concat(b.named, l.translate(parse(sql)).roles) {
			if role == "postgres" || reservedRole(role) || len(role) > longestName {
				t.Fatalf("%q would create the role %q", sql, role)
			}
		}
	})
}
