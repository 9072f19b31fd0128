package sqlclock

import (
	"strings"
	"testing"
)

func TestRewrite(t *testing.T) {
	for sql, want := range map[string]string{
		"select CURRENT_DATE, localtime(0)":       `select "current_date"(), "localtime"(0)`,
		"select date 'today', 'now'::timestamptz": "select (shipyard_time('today')::date ), shipyard_time('now')::timestamptz",
		"select timestamp with time zone 'now'":   "select (shipyard_time('now')::timestamp with time zone )",
		"select cast('tomorrow 09:00' as date)":   "select cast(shipyard_time('tomorrow 09:00') as date)",
		"select ('now'::text)::date":              "select (shipyard_time('now')::text)::date",
		"select $1::date, $1::text, $2::date":     "select shipyard_time($1)::date, $1::text, $2::date",
		"select 1; do $$ begin create function f() returns date as $f$ select current_date $f$; end $$": "select 1; do  " +
			`E' begin create function f() returns date as  E'' select "current_date"() ''; end '`,

		"select 'current_date', t.current_date, 1 as current_date -- current_date": "",
		"select 'today'::text, 'now playing', 'today'::period":                     "",
	} {
		if want == "" {
			want = sql
		}
		got, err := Rewrite(sql, [][]byte{[]byte("today"), []byte("2024-01-01")})
		if got = strings.ReplaceAll(got, "pg_catalog.", ""); err != nil || got != want {
			t.Errorf("Rewrite(%q) = %q, %v; want %q", sql, got, err, want)
		}
	}
}

func TestAValueWithNoCastIsRefused(t *testing.T) {
	if _, err := Rewrite("select 1 from t where due < 'today'", nil); err == nil {
		t.Error("a query was accepted")
	}
	if _, err := RewriteDefinition("create function f() returns date language sql as $$ select 'today' $$"); err == nil {
		t.Error("a function was accepted")
	}
	if _, err := RewriteDefinition("create type period as enum ('today')"); err != nil {
		t.Error(err)
	}
}
