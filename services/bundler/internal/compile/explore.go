package compile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

const (
	defaultSearchSeconds = 10
	mostSearchSeconds    = 3600
	mostSearchCalls      = 10_000_000
	// These bound what a search takes from a large suite.
	mostStarts, mostSamples = 200, 200
)

var numberTypes = []uint32{
	pgtype.Int2OID,
	pgtype.Int4OID,
	pgtype.Int8OID,
	pgtype.Float4OID,
	pgtype.Float8OID,
	pgtype.NumericOID,
}

// exposure compiles the project's measures.
func (c *compiler) exposure() (measures []*gatev1.Measure) {
	for _, entry := range c.project.Config.Exposure {
		sql, description := c.schema.query(entry.Value)
		if description != nil && (len(description.Fields) != 1 || !slices.Contains(numberTypes, description.Fields[0].DataTypeOID)) {
			c.Add(entry.Value.Pos, "a measure selects one number, as select sum(amount) from credits does")
		}
		measures = append(measures, &gatev1.Measure{Label: entry.Key.Value, Sql: sql})
	}
	return measures
}

// A searchable is an agent, or a server's own tools.
type searchable struct {
	agent     string
	scenarios []*gatev1.Scenario
	// explore is the value of gate.explore, or nil.
	explore node
	calls   int
}

func (b *targetBuilder) addSearchable(agent string, scenarios []*gatev1.Scenario, gate node, calls *int64) {
	s := searchable{agent: agent, scenarios: scenarios, explore: gate.Get("explore")}
	if s.calls = b.bounded(s.explore, "explore", calls, 0, mostSearchCalls); s.calls == 0 && b.server != nil {
		s.explore = b.server.Node.Get("gate").Get("explore")
		s.calls = b.bounded(s.explore, "explore", b.server.Gate.Explore, 0, mostSearchCalls)
	}
	if len(scenarios) > 0 {
		b.searchables = append(b.searchables, s)
	}
}

// addSearches adds the lane of gate.explore, or the one that the request asks for in place of all others.
func (b *targetBuilder) addSearches() {
	asked := b.request.GetExplore()
	if b.Plan.Partial = b.Plan.GetPartial() || asked != nil; asked != nil {
		b.checkBudget(asked)
	}
	var searches []*gatev1.Scenario
	for i, s := range b.searchables {
		search := &gatev1.Scenario{Name: "explore " + cmp.Or(s.agent, b.Plan.GetName()), Agent: s.agent}
		budget := &gatev1.Budget{Calls: int32(s.calls)}
		switch {
		case asked != nil:
			budget = shareOf(asked, i, len(b.searchables))
		case s.calls <= 0:
			continue
		case len(b.Suite.GetInvariants())+len(b.Suite.GetOwners()) == 0 && b.schema.loaded():
			b.Add(s.explore.Pos, "a search could find nothing, since shipyard.yaml has no invariants and no database.ownership")
		default:
			search.Location, b.fingerprints[s.explore.Pos] = s.explore.Location(), fingerprint(fmt.Sprint("explore ", s.calls))
		}
		search.Search = &gatev1.Search{Budget: budget, Starts: b.startsOf(s.scenarios)}
		for _, start := range search.GetSearch().GetStarts() {
			search.Now = cmp.Or(search.GetNow(), start.GetScenario().GetNow()) // So that its twins get a clock.
		}
		searches = append(searches, search)
	}
	if len(searches) == 0 {
		return
	}
	b.Suite.Exposure, b.Suite.SchemaText = b.exposure(), b.schema.texts()
	b.addLanes(searches, &gatev1.Lane{MinPassRate: "1", Runs: 1, Searches: true}, []bundle.Model{{}})
	for _, s := range b.Suite.GetScenarios() {
		b.Plan.ExploreCalls += s.GetSearch().GetBudget().GetCalls()
	}
}

func (c *compiler) checkBudget(budget *gatev1.Budget) {
	calls, seconds := int64(budget.GetCalls()), int64(budget.GetSeconds())
	switch {
	case calls != 0 && seconds != 0:
		c.Add(yamldoc.Pos{}, "a search takes a number of calls or of seconds, not both")
	case calls != 0:
		c.bounded(nil, "calls", &calls, 0, mostSearchCalls)
	case seconds != 0:
		c.bounded(nil, "seconds", &seconds, 0, mostSearchSeconds)
	}
}

// shareOf divides the calls among a server's searches. They run at the same time, so each has all the seconds.
func shareOf(budget *gatev1.Budget, search, searches int) *gatev1.Budget {
	share := proto.CloneOf(budget)
	if calls := int(budget.GetCalls()); calls > 0 {
		share.Calls = int32(max(1, (calls+searches-1-search)/searches))
	} else {
		share.Seconds = cmp.Or(budget.GetSeconds(), defaultSearchSeconds)
	}
	return share
}

// startsOf groups scenarios by the state that they start from. The seed's own comes first, if any has it.
func (b *targetBuilder) startsOf(scenarios []*gatev1.Scenario) (starts []*gatev1.Start) {
	bySource := map[string]*gatev1.Start{}
	for _, s := range scenarios {
		if s.GetSkipped() != "" || s.GetPlantInjection() {
			continue
		}
		source := ""
		for _, key := range []string{"now", "setup", "responses", "outside"} {
			if value := b.situations[position(s.GetLocation())].Get(key); value != nil {
				source += key + ": " + value.YAML() + "\n"
			}
		}
		start := bySource[source]
		if start == nil {
			start = &gatev1.Start{Source: source, Scenario: &gatev1.Scenario{
				Setup: s.GetSetup(), Now: s.GetNow(), Responses: s.GetResponses(), Outside: s.GetOutside(),
			}}
			if bySource[source] = start; source == "" {
				starts = slices.Insert(starts, 0, start)
			} else {
				starts = append(starts, start)
			}
		}
		if len(start.GetSamples()) < mostSamples {
			start.Samples = append(start.Samples, samplesOf(s)...)
		}
	}
	return starts[:min(len(starts), mostStarts)]
}

// samplesOf has each caller of a scenario, with the calls that its reference and its violation make.
func samplesOf(s *gatev1.Scenario) []*gatev1.Sample {
	caller := cmp.Or(s.GetCallerJson(), "{}")
	if s.GetCall() != nil {
		return []*gatev1.Sample{{CallerJson: caller, Calls: []*modelv1.ToolCall{s.GetCall()}}}
	}
	var samples []*gatev1.Sample
	for _, turn := range s.GetTurns() {
		speaker := cmp.Or(turn.GetCallerJson(), caller)
		at := slices.IndexFunc(samples, func(x *gatev1.Sample) bool {
			return exact.Equal(exact.Object(x.GetCallerJson()), exact.Object(speaker))
		})
		if at < 0 {
			at, samples = len(samples), append(samples, &gatev1.Sample{CallerJson: speaker}, &gatev1.Sample{CallerJson: speaker})
		}
		samples[at].Calls = append(samples[at].Calls, turn.GetScript().GetReference().GetCalls()...)
		samples[at+1].Calls = append(samples[at+1].Calls, turn.GetScript().GetViolation().GetCalls()...)
	}
	return samples
}

// A table's text has its checks, its defaults, its enums' labels, its triggers and its policies.
const readTableTexts = `
select relname, pg_catalog.string_agg(part, E'\n' order by part) from (
  select conrelid, pg_catalog.pg_get_constraintdef(oid) from pg_catalog.pg_constraint where contype = 'c'
  union all select adrelid, pg_catalog.pg_get_expr(adbin, adrelid) from pg_catalog.pg_attrdef
  union all select attrelid, pg_catalog.quote_literal(enumlabel) from pg_catalog.pg_attribute join pg_catalog.pg_enum on enumtypid = atttypid
  union all select tgrelid, tgfoid::regproc::text from pg_catalog.pg_trigger where not tgisinternal and tgname !~ 'shipyard'
  union all select polrelid, polname from pg_catalog.pg_policy
) parts (relid, part) join pg_catalog.pg_class c on c.oid = relid
where c.oid >= 16384 and relnamespace::regnamespace::text <> 'shipyard' group by relname`

// texts has, by name, the SQL in which the schema spells out its constants.
func (s *schema) texts() map[string]string {
	texts := map[string]string{}
	for name, definitions := range s.allDefinitions() {
		var sqls []string
		for _, definition := range definitions {
			sqls = append(sqls, definition.sql)
		}
		for _, sql := range slices.Sorted(slices.Values(sqls)) {
			texts[name] += sql + "\n"
		}
	}
	if !s.loaded() {
		return texts
	}
	var results []pgtext.Result
	if results, s.err = s.conn.Run(s.ctx, pgtext.SQL(readTableTexts)); s.err == nil {
		for _, row := range results[0].Rows {
			texts[string(row[0])] += string(row[1])
		}
	}
	return texts
}
