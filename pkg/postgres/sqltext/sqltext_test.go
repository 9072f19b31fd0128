package sqltext

import (
	"slices"
	"strings"
	"testing"
)

func TestSplitKeepsWhole(t *testing.T) {
	for name, sql := range map[string]string{
		"a string":               `SELECT 'a;''b\'`,
		"an escape string":       `SELECT E'a\';b'`,
		"a continued string":     "SELECT E'a' -- more\n'\\';'",
		"a word that ends in e":  `SELECT date'\'`,
		"dollar quotes":          `DO $a$ x; $$ ; $a$`,
		"a dollar in a name":     `SELECT a$b$, $1`,
		"a quoted name":          `SELECT "a;"""`,
		"nested comments":        `SELECT /* /* ; */ ; */ 1`,
		"a rule's actions":       `CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2)`,
		"an atomic body":         `CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN a THEN t.end END AS case; SELECT 2; END`,
		"a column called begin":  `CREATE VIEW v AS SELECT begin FROM t`,
		"a transaction's start":  `BEGIN`,
		"a select's odd aliases": `SELECT begin atomic FROM t`,
	} {
		t.Run(name, func(t *testing.T) {
			got := Split("-- head\n;" + sql + " /* tail */;;\nEND -- tail")
			want := []Statement{{sql, 2}, {"END", 3 + strings.Count(sql, "\n")}}
			if !slices.Equal(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

func TestSplitLeavesAnUnclosedCommentForTheServerToRefuse(t *testing.T) {
	if got, want := Split("A; /* B; C"), []Statement{{"A", 1}, {"/* B; C", 1}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestKeywords(t *testing.T) {
	if got := Keywords("/* drop */ (select 'x' -- y\n from t)", 2); !slices.Equal(got, []string{"SELECT", "FROM"}) {
		t.Errorf("got %q", got)
	}
}

func TestReplaceParams(t *testing.T) {
	for sql, want := range map[string]string{
		"x=@id AND y<=@a_1::int":            "x={id} AND y<={a_1}::int",
		"@caller.team, @caller, @row.field": "{caller.team}, {caller}, {row}.field",
		"a@>@b, a <@ @c LIMIT@n":            "a@>{b}, a <@ {c} LIMIT {n}",
		"a<@b a@@b a@?b a^@b @-@p @ x":      "a<@b a@@b a@?b a^@b @-@p @ x",
		`'@a' "@b" $$@c$$ /*@d*/ --@e`:      `'@a' "@b" $$@c$$ /*@d*/ --@e`,
	} {
		if got := ReplaceParams(sql, func(name string) string { return "{" + name + "}" }); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}

func TestValue(t *testing.T) {
	for text, want := range map[string]string{
		`AbÄ`: "abÄ", `"A""b"`: `A"b`, `'a''\n'`: `a'\n`, `$x$a$$b$x$`: "a$$b",
		`E'\n\'''\x41\101\u00e9\q'`: "\n''AAéq", "e'a'\n'\\tb'": "a\tb",
	} {
		if got := Scan(text, 0).Value(); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("SELECT E'a\\'' -- c\n'b', $x$;$x$, \"q\"; /* /* */ */ CREATE x BEGIN ATOMIC (;) ; END; @caller.a<@b")
	f.Fuzz(func(t *testing.T, sql string) {
		for token := range Tokens(sql) {
			if token.Text == "" || sql[token.Pos:token.End()] != token.Text || len(token.Value()) > len(token.Text) {
				t.Fatalf("token %+v is no piece of %q", token, sql)
			}
		}
		for _, statement := range Split(sql) {
			if again := Split(statement.SQL); len(again) != 1 || again[0].SQL != statement.SQL {
				t.Fatalf("%q splits again into %+v", statement.SQL, again)
			}
		}
		same := ReplaceParams(sql, func(name string) string { return "@" + name })
		if strings.ReplaceAll(same, " ", "") != strings.ReplaceAll(sql, " ", "") {
			t.Fatalf("%q became %q", sql, same)
		}
	})
}
