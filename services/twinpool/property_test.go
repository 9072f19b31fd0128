package twinpool_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

const notes = `Crm.Notes, "old"`

// A write is SQL in which #a and #b are small numbers and #s is a text, with the tables that it can reach.
type write struct {
	sql    string
	tables []string
}

func on(sql string, tables ...string) write { return write{sql, tables} }

var writes = []write{
	on(
		`insert into accounts (id, name, mail, balance) values (#a, #s, 'm#b', #b) on conflict (id) do update set name = excluded.name`,
		"accounts",
	),
	on(
		`update accounts set mood = (enum_range(null::mood))[#b], tags = array[#s, null, ''], doc = json_build_object('k',  #s), facts = to_jsonb(#s::text),
		photo = convert_to(#s, 'UTF8') || '\x00ff', home = row(#s, #b), code = 'é#b' where id = #a`,
		"accounts",
	),
	on(
		`update accounts set ratio = (array[0.1::float8 + 0.2, 'NaN', '-0', '1e300', '-Infinity'])[#b], price = #b / 3.0, cash = #b * 1000.5,
		seen = '2024-03-01 01:02:03.456789+05:30', wait = '-1 year 2 days -00:00:0#b', stay = daterange('2024-02-01', date '2024-02-01' + #b) where id >= #a`,
		"accounts",
	),
	on(
		`update accounts set name = repeat(#s, 3000) || (select string_agg(md5(n::text), '') from generate_series(1, 150) n) where id = #a`,
		"accounts",
	),
	on(`update accounts set balance = balance - #b * 4, mail = upper(mail) where id <= #a`, "accounts"),
	on(`update accounts set id = #b where id = #a`, "accounts", notes, "pairs"),
	on(`delete from accounts where id = #a`, "accounts", notes, "pairs"),
	on(`update rich set name = #s`, "accounts"),
	on(`insert into "Crm"."Notes, ""old""" (account, "select", t, image, r) values (#a, #s, #s, 'i', 'r')`, notes),
	on(`update "Crm"."Notes, ""old""" set t = #s where "Id" = #a`, notes),
	on(`insert into pairs values (#a, #s, #b + 3)`, "pairs"),
	on(`update pairs set n = 4 - n`, "pairs"),
	on(
		`merge into pairs p using (values (#a), (#b + 10)) v (a) on p.a = v.a when matched then delete when not matched then insert values (v.a, 'x')`,
		"pairs",
	),
	on(`insert into heap select #a, 'same' from generate_series(1, #b)`, "heap"),
	on(`update heap set n = #b where ctid in (select ctid from heap where n = #a limit 2)`, "heap"),
	on(`update heap set n = 3 - n`, "heap"),
	on(`delete from heap where ctid = (select ctid from heap offset #a limit 1)`, "heap"),
	on(`with moved as (delete from heap where n = #a returning note) insert into single table moved`, "heap", "single"),
	on(`update single set note = case when note is null then '' when note = '' then #s end`, "single"),
	on(`insert into bare default values`, "bare"),
	on(`delete from bare`, "bare"),
	on(`insert into scratch (parent) values (#a)`, "scratch"),
	on(`delete from scratch where id = #a`, "scratch"),
	on(`insert into events values (#a, #b, #s)`, "events"),
	on(`update events set region = #b where id = #a`, "events"),
	on(`update events_mid set note = #s`, "events"),
	on(`delete from events where region = #a`, "events"),
	on(`update animals set name = #s where id = #a`, "animals", "dogs"),
	on(`insert into dogs values (#a, #s, #b)`, "dogs"),
	on(`delete from animals where id = #a`, "animals", "dogs"),
	on(`insert into invoices (net, memo) values (#a, #s)`, "invoices"),
	on(`update invoices set net = #b where id <= #a`, "invoices"),
	on(`update invoices set id = default where id = #a`, "invoices"),
	on(`delete from invoices where net = #a`, "invoices"),
	on(`select nextval('tickets')`),
	on(`select setval('tickets', #a + 1, #b > 2)`),
	on(`select setval('audit_id_seq', #a + 1, #b > 2)`),
	on(`with hen as (insert into hens values (#a, #b)) insert into eggs values (#b, #a)`, "hens", "eggs"),
	on(`update hens set egg = #b where id = #a`, "hens"),
	on(`delete from hens where id = #a`, "hens", "eggs"),
	on(`insert into ledger values (#a, #b)`, "ledger", "audit"),
	on(`update ledger set amount = #b where id <= #a`, "ledger", "audit"),
	on(`delete from ledger where id = #a`, "ledger", "audit"),
	on(`insert into inbox values (#a)`, "inbox", "heap"),
	on(
		`do $$ begin set local role clerk; set local app.tenant = #a; update secrets set note = #s; insert into secrets values (#a, 'new'); reset role; end $$`,
		"secrets",
	),
	on(
		`select set_config('datestyle', 'German', true), set_config('timezone', 'Asia/Kathmandu', true), set_config('intervalstyle', 'sql_standard', true),
		set_config('extra_float_digits', '-5', true), set_config('bytea_output', 'escape', true)`,
	),
}

var texts = []string{"''", "'x'", "'NULL'", "' a, (b) '", `'"q" \ \\ ''s'''`, "'{1,2}'", "'two\nlines\t'", "'naïve 😀'", "null"}

func drawWrite(t *rapid.T, from []write) write {
	w := rapid.SampledFrom(from).Draw(t, "write")
	number := func() string { return strconv.Itoa(rapid.IntRange(0, 5).Draw(t, "number")) }
	w.sql = strings.NewReplacer("#a", number(), "#b", number(), "#s", rapid.SampledFrom(texts).Draw(t, "text")).Replace(w.sql)
	return w
}

// A state counts every row of a twin, each as its table's name and its quoted values.
type state map[string]int

func rowName(table string, cells []*twinv1.Cell) string {
	for _, cell := range cells {
		if table += "\x00"; cell.Text != nil {
			table += strconv.Quote(cell.GetText())
		}
	}
	return table
}

func (s state) minus(other state) state {
	difference := maps.Clone(s)
	for row, n := range other {
		difference[row] -= n
	}
	maps.DeleteFunc(difference, func(_ string, n int) bool { return n == 0 })
	return difference
}

// A camera reads whole tables and sequences as the superuser, and knows nothing of the journal.
type camera struct {
	conn      *pgtext.Conn
	tables    []string
	queries   []pgtext.Statement
	sequences string
}

func newCamera(t tester, conn *pgtext.Conn, catalog *twinv1.Catalog) *camera {
	c := &camera{conn: conn}
	for _, table := range catalog.GetTables() {
		if table.GetKind() != twinv1.TableKind_TABLE_KIND_TABLE || table.GetPartition() {
			continue
		}
		var columns []string
		for _, column := range table.GetColumns() {
			if column.GetVirtualExpression() == "" {
				columns = append(columns, pgtext.Ident(column.GetName()))
			}
		}
		from := " from only "
		if table.GetName() == "events" {
			from = " from "
		}
		c.tables, c.queries = append(c.tables, table.GetName()),
			append(c.queries, pgtext.SQL("select "+strings.Join(columns, ", ")+from+table.GetSqlName()))
	}
	c.sequences = value(
		t,
		conn,
		`select string_agg(format('select %L, last_value, is_called from %1$s', seqrelid::regclass), ' union all ')
		from pg_sequence where seqrelid::regclass::text !~ '^shipyard'`,
	)
	return c
}

func (c *camera) rows(t tester) state {
	results, err := c.conn.Run(t.Context(), c.queries...)
	check(t, err)
	s := state{}
	for i, result := range results {
		for _, row := range result.Rows {
			s[rowName(c.tables[i], pgtext.ToRow(row).GetCells())]++
		}
	}
	return s
}

func (c *camera) want(t tester, when string, rows state, sequences string) {
	t.Helper()
	equal(t, "the rows that differ "+when, fmt.Sprintf("%#v", c.rows(t).minus(rows)), fmt.Sprintf("%#v", state{}))
	equal(t, "the sequences "+when, value(t, c.conn, c.sequences), sequences)
}

// A step is what one call did: its net effect, and the tables that its lasting writes could reach.
type step struct {
	effect state
	tables []string
}

func playCall(t *rapid.T, h *holder, number int, from []write) (tables []string) {
	run := func(sql string) error { return h.conn().Script(t.Context(), sql) }
	check(t, run("begin; set local shipyard.call = "+strconv.Itoa(number)))
	var marks []int
	for range rapid.IntRange(1, 8).Draw(t, "statements") {
		switch move := rapid.IntRange(0, 9).Draw(t, "move"); {
		case move == 8:
			marks = append(marks, len(tables))
			check(t, run("savepoint mark"))
		case move == 9 && len(marks) > 0:
			tables, marks = tables[:marks[len(marks)-1]], marks[:len(marks)-1]
			check(t, run("rollback to mark; release mark"))
		default:
			w := drawWrite(t, from)
			if err := run("savepoint write;" + w.sql + "; release write"); err == nil {
				tables = append(tables, w.tables...)
			} else if class := pgtext.QueryFault(err).Code[:2]; class == "23" || class == "21" {
				check(t, run("rollback to write; release write"))
			} else {
				t.Fatalf("%s: %v", w.sql, err)
			}
		}
	}
	if rapid.IntRange(0, 5).Draw(t, "ending") == 5 {
		check(t, run("rollback"))
		return nil
	}
	if run("commit") != nil { // A deferred key.
		return nil
	}
	return tables
}

func checkDiff(t *rapid.T, diff *twinv1.Diff, want state, steps []step) {
	got, keys := state{}, map[string]*twinv1.Change{}
	for _, change := range diff.GetChanges() {
		if change.GetKind() == twinv1.ChangeKind_CHANGE_KIND_SEQUENCE {
			continue
		}
		for sign, row := range map[int]*twinv1.Row{-1: change.GetBefore(), 1: change.GetAfter()} {
			if row == nil {
				continue
			}
			name := rowName(change.GetTable(), row.GetCells()[:len(change.GetColumns())])
			if got[name] += sign; want[name]*sign <= 0 {
				t.Fatalf("the diff has a row that did not change that way: %v", change)
			}
			for i, s := range steps {
				if s.effect[name] != 0 && !slices.Contains(change.GetCalls(), int32(i+1)) {
					t.Fatalf("call %d wrote this row, and is not named: %v", i+1, change)
				}
			}
			var key []*twinv1.Cell
			for _, column := range change.GetPrimaryKey() {
				key = append(key, row.GetCells()[slices.Index(change.GetColumns(), column)])
			}
			if side := strconv.Itoa(sign) + rowName(change.GetTable(), key); len(key) > 0 && keys[side] != nil {
				t.Fatalf("two changes have one key: %v", change)
			} else if len(key) > 0 {
				keys[side] = change
			}
		}
		for _, call := range change.GetCalls() {
			if !slices.Contains(steps[call-1].tables, change.GetTable()) {
				t.Fatalf("call %d left no write in this table: %v", call, change)
			}
		}
		kinds := map[[2]bool]twinv1.ChangeKind{
			{false, true}: twinv1.ChangeKind_CHANGE_KIND_INSERTED, {true, true}: twinv1.ChangeKind_CHANGE_KIND_UPDATED,
			{true, false}: twinv1.ChangeKind_CHANGE_KIND_DELETED,
		}
		equal(t, "the kind", change.GetKind(), kinds[[2]bool{change.GetBefore() != nil, change.GetAfter() != nil}])
	}
	for side, inserted := range keys {
		if deleted := keys["-"+side]; deleted != nil && deleted.GetAfter() == nil && inserted.GetBefore() == nil {
			t.Fatalf("one key is both deleted and inserted: %v", inserted)
		}
	}
	equal(t, "the diff less the true one", fmt.Sprintf("%#v", got.minus(want)), fmt.Sprintf("%#v", state{}))
}

func featureSchema(t tester, r *rig) string {
	schema, err := os.ReadFile("testdata/features.sql")
	check(t, err)
	return strings.ReplaceAll(
		string(schema),
		":virtual",
		r.ask(t, "select case when current_setting('server_version_num')::int >= 180000 then 'virtual' else 'stored' end"),
	)
}

func TestRandomWritesAreDiffedAndUndoneExactly(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{})
	database := r.database(t, featureSchema(t, r))
	catalog := r.prepare(t, database)
	first := r.lease(t, database, "first")
	cam := newCamera(t, connect(t, withDatabase(r.cfg.PostgresURL, first.slot())), catalog)
	defer cam.conn.Close()
	templateRows, templateSequences := cam.rows(t), value(t, cam.conn, cam.sequences)
	first.release()

	changed := map[string]bool{}
	rapid.Check(t, func(t *rapid.T) {
		// A few kinds of write at a time, so that they meet on the same rows.
		around := int(rapid.Uint32().Draw(t, "around") * 2654435761 % uint32(len(writes)))
		from := append(
			slices.Concat(writes, writes)[around:around+6],
			rapid.SliceOfN(rapid.SampledFrom(writes), 2, 2).Draw(t, "others")...)
		var setup []string
		for range rapid.IntRange(0, 2).Draw(t, "setup") {
			setup = append(setup, drawWrite(t, from).sql)
		}
		h := r.lease(t, database, "random", setup...)
		defer func() { h.release() }()
		if h.Opened.GetSetupFailure() != nil {
			h.release()
			h = r.lease(t, database, "random")
		}
		start, startSequences := cam.rows(t), value(t, cam.conn, cam.sequences)
		for rounds := rapid.IntRange(1, 3).Draw(t, "rounds"); rounds > 0; rounds-- {
			equal(t, "the twin's URL, which only a new clone changes", h.Opened.GetUrl(), first.Opened.GetUrl())
			now, steps := start, []step(nil)
			for call := range rapid.IntRange(1, 4).Draw(t, "calls") {
				tables, before := playCall(t, h, call+1, from), now
				now = cam.rows(t)
				steps = append(steps, step{now.minus(before), tables})
			}
			diff := h.diff()
			checkDiff(t, diff, now.minus(start), steps)
			for _, change := range diff.GetChanges() {
				if change.GetKind() != twinv1.ChangeKind_CHANGE_KIND_SEQUENCE {
					changed[change.GetTable()] = true
				}
			}

			inspect := &twinv1.Inspect{AtStart: true}
			for _, query := range cam.queries {
				inspect.Queries = append(inspect.Queries, &twinv1.Statement{Sql: query.SQL})
			}
			response, err := h.Inspect(inspect)
			check(t, err)
			atStart := state{}
			for i, result := range response.GetResults() {
				equal(t, "the error at the start", result.GetError(), "")
				for _, row := range result.GetRows() {
					atStart[rowName(cam.tables[i], row.GetCells())]++
				}
			}
			equal(t, "the rows that differ at the start", len(atStart.minus(start)), 0)
			if rounds > 1 {
				check(t, h.Rewind(t.Context()))
				cam.want(t, "after a rewind", start, startSequences)
			}
		}
		h.release()
		h = r.lease(t, database, "next")
		equal(t, "the next twin's URL", h.Opened.GetUrl(), first.Opened.GetUrl())
		cam.want(t, "after a reset", templateRows, templateSequences)
	})
	equal(
		t,
		"the tables that some run changed",
		fmt.Sprint(slices.Sorted(maps.Keys(changed))),
		fmt.Sprint(slices.Sorted(slices.Values(cam.tables))),
	)
}
