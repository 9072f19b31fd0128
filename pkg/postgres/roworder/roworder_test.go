package roworder

import (
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "20260101"); err != nil { // The command line overrides it.
		panic(err)
	}
	m.Run()
}

// What the rewritten SQL does is tested on twins, in services/twinpool.
func TestAnyTextIsOnlyAddedTo(t *testing.T) {
	schema := NewSchema(&twinv1.Catalog{Tables: []*twinv1.Table{{SqlName: "public.t", PrimaryKey: []string{"id"}, Placed: true}}})
	words := append(
		strings.Fields(`select from t id , ( ) ( ) . limit offset fetch first row rows only 1 into strict distinct on over as with
		union join where = for ; array exists lateral partition all`),
		"order by",
		"from t",
		"row_number() over (",
		"json_agg(",
		"distinct on (id)",
		"(select",
	)
	rapid.Check(t, func(t *rapid.T) {
		for _, drawn := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(words), 0, 14), 200, 200).Draw(t, "statements") {
			sql := "select " + strings.Join(drawn, " ")
			for _, rewritten := range []string{schema.Statement(sql), schema.Sorted(sql), schema.Definition(sql, "f")} {
				rest := sql
				for i := range len(rewritten) {
					rest = strings.TrimPrefix(rest, rewritten[i:i+1])
				}
				if rest != "" {
					t.Fatalf("%q became %q", sql, rewritten)
				}
			}
		}
	})
}
