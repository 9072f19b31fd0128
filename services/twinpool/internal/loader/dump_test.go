package loader

import (
	"os"
	"testing"
)

func TestRealDumpsLoad(t *testing.T) {
	for _, name := range []string{"library.sql", "pg15.sql", "pg18.sql"} {
		t.Run(name, func(t *testing.T) {
			dump, err := os.ReadFile("testdata/" + name)
			if err != nil {
				t.Fatal(err)
			}
			target, result := load(t, "schema.sql", string(dump), "seed.sql", "insert into books (title) values ('New')")
			if len(result.Roles) != 2 {
				t.Errorf("roles are %+v, want librarian and reader", result.Roles)
			}
			expect(t, target.Owner, "table books order by id",
				"1|Tabs\tand; é\\.|open|{a,\"b c\"}|\\x00ff|2 2|-- +goose Down|NULL|NULL|NULL|NULL 3|New|NULL|NULL|NULL|NULL")
			expect(
				t,
				target.Owner,
				"select count(*), pg_get_userbyid(relowner) from titles, pg_class where relname = 'books' group by 2",
				"2|librarian",
			)
			expect(
				t,
				target.Owner,
				`set role reader; set app.member = ann; select member, doubled, loan_count() from "Front Desk".loans`,
				"ann|3.00|2",
			)
		})
	}
}
