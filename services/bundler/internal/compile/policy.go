package compile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/tool/policy"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const moneyOID = 790

type policyItem struct {
	*project.Policy
	frozen *bundle.Policy
}

// readPolicies checks every policy's tools, whoever is gated: a misspelt one may be meant for them.
func (c *compiler) readPolicies() {
	names := map[string]yamldoc.Pos{}
	for _, p := range c.project.Policies {
		c.unique("policy", p.Name, names)
		if tools := p.Node.Get("tools"); tools != nil && len(p.Tools) == 0 {
			c.Add(tools.Pos, "the policy names no tools")
		}
		for _, name := range p.Tools {
			lookup(c, "tool", name, c.tools)
		}
		c.policies = append(c.policies, &policyItem{Policy: p})
	}
}

func (c *compiler) frozenPolicy(p *policyItem) bundle.Policy {
	if p.frozen != nil {
		return *p.frozen
	}
	p.frozen = &bundle.Policy{
		Name: p.Name.Value, Tools: yamldoc.Values(p.Tools), Facts: map[string]bundle.Query{},
		Deny: p.Deny.Value, RequireApproval: p.RequireApproval.Value, Message: p.Message.Value,
	}
	switch p.frozen.Approver = p.Approver.Value; {
	case !p.Approver.Given():
	case p.Approver.Value != bundle.ApproverCaller:
		c.Add(p.Approver.Pos, "approver can only be caller; leave it out, and someone other than the asker must approve")
	case !p.RequireApproval.Given():
		c.Add(p.Approver.Pos, "the policy has an approver, and no require_approval")
	}
	if p.frozen.MaxRows = p.MaxRows; p.MaxRows != nil {
		c.checkMaxRows(p)
	}
	if p.MaxCallsPerRun != nil {
		p.frozen.MaxCallsPerRun = new(int(*p.MaxCallsPerRun))
	} else if !p.Deny.Given() && !p.RequireApproval.Given() && p.MaxRows == nil {
		c.Add(p.Node.Pos, "the policy has no rule; give it deny, require_approval, max_calls_per_run or max_rows")
	}
	properties := map[string]any{}
	for _, name := range p.Tools {
		t := c.tools[name.Value]
		if t == nil {
			return *p.frozen
		}
		maps.Copy(properties, t.properties())
	}
	choices := map[string]map[string][]string{"args": c.argumentChoices(p), "facts": {}}
	for _, fact := range p.Facts {
		p.frozen.Facts[fact.Key.Value], choices["facts"][fact.Key.Value] = c.fact(fact.Value, properties)
	}
	fields := map[string][]string{
		"args": slices.Collect(maps.Keys(properties)), "facts": slices.Collect(maps.Keys(p.frozen.Facts)),
		"run": toolcall.RunFields,
	}
	c.condition(p.Deny, fields, choices)
	c.condition(p.RequireApproval, fields, choices)
	return *p.frozen
}

// argumentChoices has the values of each argument that is an enum in all the policy's tools that take it.
func (c *compiler) argumentChoices(p *policyItem) map[string][]string {
	choices, free := map[string][]string{}, map[string]bool{}
	for _, tool := range p.Tools {
		for name, property := range c.tools[tool.Value].properties() {
			schema, _ := property.(map[string]any)
			values, _ := schema["enum"].([]any)
			for _, value := range values {
				choices[name] = append(choices[name], exact.Text(value))
			}
			free[name] = free[name] || values == nil
		}
	}
	maps.DeleteFunc(choices, func(name string, _ []string) bool { return free[name] })
	return choices
}

// fact also returns the values that it can have, if it is an enum.
func (c *compiler) fact(source text, properties map[string]any) (_ bundle.Query, choices []string) {
	statements := sqltext.Split(source.Value)
	if len(statements) != 1 || !reads(statements[0].SQL) {
		if source.Given() {
			c.Add(source.Pos, "a fact must be one query")
		}
		return bundle.Query{}, nil
	}
	query, description := c.bindQuery(source.Pos, statements[0].SQL, properties)
	if description != nil && len(description.Fields) != 1 {
		c.Add(source.Pos, "a fact must select one column, and this selects %d", len(description.Fields))
	} else if description != nil && description.Fields[0].DataTypeOID == moneyOID {
		c.Add(source.Pos, `a condition would see money as text, such as "$1.50", which equals no number; add ::numeric`)
	} else if description != nil {
		choices = c.schema.labels(fmt.Sprint(description.Fields[0].DataTypeOID))
	}
	return query, choices
}

// condition checks the names that a condition reads, and the enums' values that it compares with: a test
// of a misspelt one would just be false.
func (c *compiler) condition(source text, fields map[string][]string, choices map[string]map[string][]string) {
	if !source.Given() {
		return
	}
	condition, err := policy.Compile(source.Value)
	if err != nil {
		c.Add(source.Pos, "not a valid condition: %v", err)
		return
	}
	for _, test := range condition.Comparisons {
		if valid := choices[test.Variable][test.Field]; valid != nil && !slices.Contains(valid, test.Text) {
			c.Add(source.Pos, "%s.%s can never be %q%s", test.Variable, test.Field, test.Text, suggest.Hint(test.Text, valid))
		}
	}
	for variable, valid := range fields {
		for _, field := range condition.Fields[variable] {
			if !slices.Contains(valid, field) {
				c.unknown("field of "+variable, text{Pos: source.Pos, Value: field}, valid)
			}
		}
	}
}
