package loader

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// BenchmarkLoad reports the time of a load as a multiple of psql's for the same rows.
func BenchmarkLoad(b *testing.B) {
	if _, err := exec.LookPath("psql"); err != nil {
		b.Skip("psql is not on the PATH")
	}
	const schema = "create table t (id int primary key, name text, amount numeric(12, 2), day date);\n"
	repeat := func(n int, format string) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	dump := "copy t from stdin;\n" + repeat(1e6, "%d\tmember %[1]d\t%[1]d.25\t2024-01-31\n") + "\\.\n"
	inserts := repeat(1e5, "insert into t values (%d, 'member %[1]d', %[1]d.25, '2024-01-31');\n")
	for _, tc := range []struct{ name, path, content, forPsql string }{
		{"copy", "seed.sql", dump, dump},
		{"inserts", "seed.sql", inserts, inserts},
		{"csv", "seed/t.csv", "id,name,amount,day\n" + repeat(1e6, "%d,member %[1]d,%[1]d.25,2024-01-31\n"), dump},
		{"json", "seed/t.jsonl", repeat(1e6, `{"id": %d, "name": "member %[1]d", "amount": %[1]d.25, "day": "2024-01-31"}`+"\n"), dump},
	} {
		b.Run(tc.name, func(b *testing.B) {
			var ours, theirs time.Duration
			for b.Loop() {
				target := newTarget(b)
				start := time.Now()
				if _, err := Load(b.Context(), target, files("schema.sql", schema, tc.path, tc.content)); err != nil {
					b.Fatal(err)
				}
				ours += time.Since(start)
				theirs += timePsql(b, newTarget(b).Owner.Config(), schema+tc.forPsql)
			}
			b.ReportMetric(float64(ours.Nanoseconds())/float64(b.N), "ns/op")
			b.ReportMetric(ours.Seconds()/theirs.Seconds(), "x-psql")
		})
	}
}

func timePsql(b *testing.B, cfg *pgx.ConnConfig, script string) time.Duration {
	b.Helper()
	psql := exec.CommandContext(
		b.Context(),
		"psql",
		"-Xq",
		"-v",
		"ON_ERROR_STOP=1",
		"-h",
		cfg.Host,
		"-p",
		fmt.Sprint(cfg.Port),
		"-U",
		cfg.User,
		cfg.Database,
	)
	psql.Env, psql.Stdin = append(psql.Environ(), "PGPASSWORD="+cfg.Password), strings.NewReader(script)
	start := time.Now()
	if output, err := psql.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	return time.Since(start)
}
