package compile

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

var httpMethods = []string{
	http.MethodGet,
	http.MethodHead,
	http.MethodPost,
	http.MethodPut,
	http.MethodPatch,
	http.MethodDelete,
}

func (c *compiler) variables(t *tool) map[string]string {
	variables := map[string]string{}
	for _, entry := range t.Variables {
		_, err := outbound.ParseEnv(entry.Value.Value)
		c.report(entry.Value.Pos, err)
		variables[entry.Key.Value] = entry.Value.Value
	}
	return variables
}

func (c *compiler) allowHosts(t *tool) []string {
	for _, host := range t.AllowHosts {
		_, err := outbound.ParseEnv(host.Value)
		if !strings.Contains(host.Value, "${") {
			err = outbound.CheckHost(host.Value)
		}
		c.report(host.Pos, err)
	}
	return yamldoc.Values(t.AllowHosts)
}

func (c *compiler) http(t *tool) *bundle.HTTP {
	source := t.HTTP
	if source == nil {
		return nil
	}
	spec := &bundle.HTTP{
		Method: cmp.Or(strings.ToUpper(source.Method.Value), http.MethodGet),
		URL:    strings.TrimSpace(source.URL.Value),
	}
	if !slices.Contains(httpMethods, spec.Method) {
		c.unknown("method", source.Method, httpMethods)
	}
	if source.Timeout.Given() {
		timeout, err := time.ParseDuration(source.Timeout.Value)
		if spec.TimeoutMS = timeout.Milliseconds(); err != nil || spec.TimeoutMS < 1 || timeout > outbound.TimeLimit {
			c.Add(source.Timeout.Pos, "timeout is a time such as 5s, up to %v", outbound.TimeLimit)
		}
	}
	c.checkURL(t, text{Pos: source.URL.Pos, Value: spec.URL})
	names := map[string]yamldoc.Pos{}
	spec.Headers = map[string]string{}
	for _, header := range source.Headers {
		name, value := http.CanonicalHeaderKey(header.Key.Value), strings.TrimSpace(header.Value.Value)
		c.report(header.Key.Pos, outbound.CheckHeader(name))
		c.unique("header", text{Pos: header.Key.Pos, Value: name}, names)
		if c.template(t, header.Value); strings.ContainsAny(value, "\r\n") {
			c.Add(header.Value.Pos, "a header's value must be one line")
		}
		spec.Headers[name] = value
	}
	if source.Body != nil {
		c.checkBody(t, source.Body)
		spec.Body = json.RawMessage(exact.String(source.Body.JSON(nil)))
	}
	if len(source.Form) > 0 {
		spec.Form = map[string]string{}
	}
	for _, field := range source.Form {
		c.checkKey(field.Key)
		c.template(t, field.Value)
		spec.Form[field.Key.Value] = field.Value.Value
	}
	switch {
	case spec.Body != nil && spec.Form != nil:
		c.Add(source.Node.Pos, "a request cannot have both body and form")
	case (spec.Body != nil || spec.Form != nil) && (spec.Method == http.MethodGet || spec.Method == http.MethodHead):
		c.Add(source.Node.Pos, "a %s request has no body or form; give it a method such as POST", spec.Method)
	}
	return spec
}

func (c *compiler) checkURL(t *tool, source text) {
	template := c.template(t, source)
	if template == nil {
		return
	}
	c.report(source.Pos, outbound.CheckURL(template))
	// Where a variable gives the host, this is checked when the request is sent.
	hosts := yamldoc.Values(t.AllowHosts)
	start, err := url.Parse(template[0].Text)
	known := err == nil && template[0].Source == "" && (len(template) == 1 || start.Path != "") &&
		!strings.Contains(strings.Join(hosts, ""), "${")
	if known && len(hosts) > 0 && !outbound.Allows(hosts, start) {
		c.Add(source.Pos, "%q is not in the tool's allow_hosts", start.Host)
	}
}

func (c *compiler) checkBody(t *tool, body node) {
	if body.Kind == yamldoc.Scalar {
		if template := c.template(t, text{Pos: body.Pos, Value: body.Text}); len(template) != 1 || template[0].Source == "" {
			c.Add(body.Pos, "body is sent as JSON; write it as a mapping, a list or one placeholder, not as text")
		}
		return
	}
	var visit func(node)
	visit = func(n node) {
		c.template(t, text{Pos: n.Pos, Value: n.Text})
		for _, key := range n.Keys {
			c.checkKey(key)
		}
		for _, item := range n.Items {
			visit(item)
		}
	}
	visit(body)
}

func (c *compiler) checkKey(key text) {
	if strings.Contains(key.Value, "{{") {
		c.Add(key.Pos, "a placeholder can be a value, but not a key")
	}
}

// template checks the names in placeholders: a misspelt one would be sent as nothing.
func (c *compiler) template(t *tool, source text) outbound.Template {
	template, err := outbound.Parse(source.Value)
	c.report(source.Pos, err)
	for _, part := range template {
		name := text{Pos: source.Pos, Value: part.Name}
		if _, ok := t.frozen.Variables[part.Name]; part.Source == outbound.Variables && !ok {
			c.unknown("variable", name, slices.Collect(maps.Keys(t.frozen.Variables)))
		} else if part.Source == outbound.Args {
			lookup(c, "argument", name, t.properties())
		}
	}
	return template
}
