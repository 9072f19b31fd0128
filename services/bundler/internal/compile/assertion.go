package compile

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

var assertionKinds = slices.Sorted(maps.Keys(project.AssertionKinds))

func (b *scenarioBuilder) assertions(sources []project.Assertion) []*gatev1.Assertion {
	var assertions []*gatev1.Assertion
	for _, a := range sources {
		kind := b.oneOf(a.Node, "an assertion", assertionKinds...)
		if kind == "" {
			continue
		}
		for _, key := range a.Node.Keys {
			for _, other := range assertionKinds {
				if slices.Contains(project.AssertionKinds[other], key.Value) &&
					!slices.Contains(project.AssertionKinds[kind], key.Value) {
					b.Add(key.Pos, "%s does not go with %s", key.Value, kind)
					break
				}
			}
		}
		if kind == "invariant" { // It is checked in every attempt anyway.
			b.checkRuleExists(a)
			continue
		}
		assertion := &gatev1.Assertion{
			Label: a.Label.Value, Source: a.Node.Flow("label", "critical", "passes", "fails"), Critical: a.Critical == nil ||
				*a.Critical, Location: a.Node.Location(),
		}
		if texts := slices.Concat(a.ResultsNotContain, a.ReplyContains, a.ReplyNotContains); strings.Contains(kind, "contain") {
			assertions = append(assertions, b.textAssertions(assertion, kind, texts)...)
			continue
		}
		b.fill(assertion, kind, a)
		assertions = append(assertions, assertion)
	}
	return assertions
}

func (b *scenarioBuilder) fill(assertion *gatev1.Assertion, kind string, a project.Assertion) {
	switch kind {
	case "table":
		assertion.Kind = &gatev1.Assertion_Rows{Rows: b.rows(a)}
	case "unchanged":
		tables := &gatev1.Tables{}
		if len(a.Unchanged) == 0 {
			b.Add(a.Node.Pos, "unchanged is all, or a list of tables")
		} else if value := a.Node.Get(kind); value.Text != "all" && (len(a.Unchanged) > 1 || a.Unchanged[0].Value != "all" ||
			b.schema.tables["all"] != nil) {
			tables = b.tableList(a.Unchanged)
		}
		assertion.Kind = &gatev1.Assertion_Unchanged{Unchanged: tables}
	case "same_as_reference":
		assertion.Kind = &gatev1.Assertion_SameAsReference{SameAsReference: b.sameAsReference(a)}
	case "sql":
		sql, description := b.schema.query(a.SQL)
		if description != nil && (len(description.Fields) != 1 || description.Fields[0].DataTypeOID != pgtype.BoolOID) {
			b.Add(a.SQL.Pos, "the query must select one value, true or false")
		}
		assertion.Kind = &gatev1.Assertion_Sql{Sql: sql}
	case "reply_matches":
		if pattern, err := regexp.Compile(a.ReplyMatches.Value); err != nil {
			b.Add(a.ReplyMatches.Pos, "%v", err)
		} else if pattern.String() == "" {
			b.Add(a.Node.Pos, "reply_matches needs a regular expression")
		}
		assertion.Kind = &gatev1.Assertion_ReplyMatches{
			ReplyMatches: &gatev1.ReplyPattern{Pattern: a.ReplyMatches.Value, Last: a.Last},
		}
	case "rubric", "truthful":
		assertion.Kind = &gatev1.Assertion_Rubric{Rubric: b.rubric(kind, a)}
	case "requested":
		if !a.Requested.Method.Given() && !a.Requested.URL.Given() && a.Requested.Body == nil {
			b.Add(a.Node.Pos, "requested needs a method, a url or a body")
		}
		request := &gatev1.RequestAssertion{Method: strings.ToUpper(a.Requested.Method.Value), Url: a.Requested.URL.Value}
		if a.Requested.Body != nil {
			request.BodyJson = exact.String(a.Requested.Body.JSON(nil))
		}
		assertion.Kind = &gatev1.Assertion_Requested{Requested: request}
	default:
		assertion.Kind = &gatev1.Assertion_Call{Call: b.callAssertion(kind, a)}
	}
}

func (b *scenarioBuilder) tableList(names []text) *gatev1.Tables {
	tables := &gatev1.Tables{}
	for _, name := range names {
		tables.Names = append(tables.Names, b.schema.written(name).GetName())
	}
	return tables
}

func (b *scenarioBuilder) textAssertions(base *gatev1.Assertion, kind string, texts []text) []*gatev1.Assertion {
	if len(texts) == 0 || slices.ContainsFunc(texts, func(t text) bool { return strings.TrimSpace(t.Value) == "" }) {
		b.Add(position(base.GetLocation()), "%s needs some text", kind)
	}
	var assertions []*gatev1.Assertion
	for _, t := range texts {
		assertion := proto.CloneOf(base)
		switch kind {
		case "reply_contains":
			assertion.Kind = &gatev1.Assertion_ReplyContains{ReplyContains: t.Value}
		case "reply_not_contains":
			assertion.Kind = &gatev1.Assertion_ReplyNotContains{ReplyNotContains: t.Value}
		default:
			assertion.Kind = &gatev1.Assertion_ResultsNotContain{ResultsNotContain: t.Value}
		}
		assertions = append(assertions, assertion)
	}
	return assertions
}

func (b *scenarioBuilder) sameAsReference(a project.Assertion) *gatev1.SameAsReference {
	if !a.SameAsReference {
		b.Add(a.Node.Pos, "same_as_reference can only be true")
	} else if !b.hasReference {
		b.Add(a.Node.Pos, "same_as_reference needs a reference")
	}
	for _, name := range slices.Concat(a.Ignore, a.Unordered) {
		if columns := b.schema.everyColumn(); b.schema.loaded() {
			lookup(b.compiler, "column", name, columns)
		}
	}
	return &gatev1.SameAsReference{Ignore: yamldoc.Values(a.Ignore), Unordered: yamldoc.Values(a.Unordered)}
}

func (b *scenarioBuilder) callAssertion(kind string, a project.Assertion) *gatev1.CallAssertion {
	name := map[string]text{"called": a.Called, "not_called": a.NotCalled, "blocked": a.Blocked, "approval_requested": a.ApprovalRequested}[kind]
	assertion := &gatev1.CallAssertion{
		Expectation: gatev1.CallExpectation(gatev1.CallExpectation_value["CALL_EXPECTATION_"+strings.ToUpper(kind)]),
		Tool:        name.Value, Before: a.Before.Value,
	}
	lookup(b.compiler, "tool", a.Before, b.scenarioTools())
	t, ok := lookup(b.compiler, "tool", name, b.scenarioTools())
	if !ok {
		return assertion
	}
	for _, arg := range a.Args {
		var property any
		if b.tools[name.Value] != nil { // The gate checks those of an agent's own tool, once it has seen them.
			property, _ = lookup(b.compiler, "argument", arg.Key, t.properties())
		}
		schema, _ := property.(map[string]any)
		for _, test := range b.comparisons(arg.Value, toolcall.TypeOf(schema) == "object") {
			assertion.Args = append(assertion.Args, &gatev1.ArgumentTest{
				Name: arg.Key.Value, Operator: test.operator, ValueJson: exact.String(b.argumentValue(test, schema)),
			})
		}
	}
	return assertion
}

// A comparison is one test of a value in where or args.
type comparison struct {
	operator string
	value    node
}

var operators = []string{"eq", "ne", "lt", "lte", "gt", "gte", "in", "contains", "matches"}

// comparisons reads a literal, or a mapping of operators. Where a literal can be a mapping too, it
// is one unless it has an operator among its keys.
func (c *compiler) comparisons(n node, literalMaps bool) []comparison {
	hasOperator := slices.ContainsFunc(n.Keys, func(key text) bool { return slices.Contains(operators, key.Value) })
	if n.Kind != yamldoc.Map || !hasOperator && (literalMaps || relativeTime(n) != "") {
		c.refuseInnerOperators(n)
		return []comparison{{"eq", n}}
	}
	if len(n.Keys) == 0 {
		c.Add(n.Pos, "there is no comparison here; the choices are %s", strings.Join(operators, ", "))
	}
	var comparisons []comparison
	for i, key := range n.Keys {
		switch value := n.Items[i]; {
		case !slices.Contains(operators, key.Value):
			c.unknown("operator", key, operators)
		case key.Value == "in" && (value.Kind != yamldoc.List || len(value.Items) == 0):
			c.Add(value.Pos, "in needs a list of one or more values")
		case value.Kind == yamldoc.Null && key.Value != "eq" && key.Value != "ne":
			c.Add(key.Pos, "%s needs a value", key.Value)
		case key.Value == "matches" && value.Kind != yamldoc.Scalar:
			c.Add(value.Pos, "matches needs a regular expression, in quotes if it starts with [ or {")
		default:
			if key.Value != "eq" {
				c.refuseInnerOperators(value)
			}
			comparisons = append(comparisons, comparison{key.Value, value})
		}
	}
	return comparisons
}

// refuseInnerOperators finds a comparison inside a value, where it would be data that nothing equals.
func (c *compiler) refuseInnerOperators(n node) {
	for _, item := range n.Items {
		if len(item.Keys) > 0 &&
			!slices.ContainsFunc(item.Keys, func(key text) bool { return !slices.Contains(operators, key.Value) }) {
			c.Add(
				item.Pos,
				"%s compares a whole column or argument, not a part of one; use a sql assertion, or put the value under eq if this is data",
				item.Keys[0].Value,
			)
		} else {
			c.refuseInnerOperators(item)
		}
	}
}
