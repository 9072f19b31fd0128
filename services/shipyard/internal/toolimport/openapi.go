package toolimport

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const largestDocument = 64 << 20

// Options say how an OpenAPI document's operations become tools.
type Options struct {
	// Prefix begins each tool's name.
	Prefix string
	// API names the variables, as in SHOP_URL and SHOP_TOKEN.
	API string
	// URL replaces the variable and the document's base path.
	URL string
	// App is where the requests go in a gate.
	App string
}

type request struct {
	Method  string            `yaml:"method"`
	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers,omitempty"`
	Body    any               `yaml:"body,omitempty"`
	Form    map[string]string `yaml:"form,omitempty"`
}

// readFile follows references to other files, and to nothing on the network.
func readFile(_ *openapi3.Loader, location *url.URL) ([]byte, error) {
	if location.Host != "" {
		return nil, fmt.Errorf("it refers to %s, which is not fetched; save that beside it, and refer to the file", location)
	}
	info, err := os.Stat(location.Path)
	if err == nil && info.Size() > largestDocument {
		return nil, fmt.Errorf("%s is past the limit of %d MiB", location.Path, largestDocument>>20)
	}
	content, err := os.ReadFile(location.Path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	}
	return content, err
}

// FromOpenAPI makes a tool of each operation in a file.
func FromOpenAPI(file string, options Options) (tools []*Tool, err error) {
	loader := openapi3.NewLoader()
	loader.IsExternalRefsAllowed, loader.ReadFromURIFunc = true, readFile
	document, err := loader.LoadFromFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read as OpenAPI 3: %w", file, err)
	}
	if !strings.HasPrefix(document.OpenAPI, "3.") {
		return nil, fmt.Errorf("%s has no openapi: 3.0 or 3.1; a Swagger 2 document must be converted first", file)
	}
	taken, paths := names{}, document.Paths.Map()
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		operations := cmp.Or(paths[path], &openapi3.PathItem{}).Operations()
		for _, method := range slices.Sorted(maps.Keys(operations)) {
			o := &operation{Operation: operations[method], Options: options, document: document, item: paths[path]}
			o.tool = &Tool{
				Name:        taken.add(options.Prefix + cmp.Or(o.OperationID, strings.ToLower(method)+path)),
				Description: cmp.Or(strings.TrimSpace(o.Summary+"\n\n"+o.Description), method+" "+path),
				ReadOnly:    method == http.MethodGet || method == http.MethodHead,
				Destructive: method == http.MethodDelete || method == http.MethodPut || method == http.MethodPatch,
				HTTP:        &request{Method: method, Headers: map[string]string{}},
				Twin:        object{"app": options.App},
			}
			if o.tool.Skipped = o.build(path); options.App == "" {
				o.tool.makeDraft()
			}
			tools = append(tools, o.tool)
		}
	}
	return tools, nil
}

// An operation is on its way to being a tool.
type operation struct {
	*openapi3.Operation
	Options
	converter
	document *openapi3.T
	item     *openapi3.PathItem
	tool     *Tool

	arguments       object
	required, query []string
}

var (
	pathParameter = lazy.Regexp(`\{[^{}]*\}`)
	notInWord     = lazy.Regexp(`\W+`)
)

func (o *operation) build(path string) error {
	if method := o.tool.HTTP.Method; !o.tool.ReadOnly && !o.tool.Destructive && method != http.MethodPost {
		return fmt.Errorf("a tool cannot send %s", method)
	}
	o.arguments, o.definitions = object{}, object{}
	o.addCredentials()
	inPath, err := o.addParameters()
	if err = cmp.Or(err, o.addBody()); err != nil {
		return err
	}
	path, _, _ = strings.Cut(path, "#")
	path = pathParameter().ReplaceAllStringFunc(path, func(written string) string {
		name := strings.Trim(written, "{}")
		if inPath[name] == "" {
			inPath[name] = o.argument(name, object{"type": "string"}, true)
		}
		return inPath[name]
	})
	path, fixed, _ := strings.Cut(path, "?")
	query := strings.Trim(fixed+"&"+strings.Join(o.query, "&"), "&")
	o.tool.HTTP.URL = strings.TrimSuffix(o.baseURL()+path+"?"+query, "?")
	return o.finishInput()
}

func (o *operation) finishInput() error {
	if o.count > mostSchemas {
		return fmt.Errorf("its input has more than the limit of %d schemas", mostSchemas)
	}
	if len(o.arguments) == 0 {
		return nil
	}
	o.tool.Input = object{"properties": o.arguments}
	if len(o.required) > 0 {
		o.tool.Input["required"] = o.required
	}
	if len(o.definitions) > 0 {
		o.tool.Input["$defs"] = o.definitions
	}
	if _, err := toolcall.CompileInput(exact.String(o.tool.Input)); err != nil {
		return fmt.Errorf("its input is not a valid JSON Schema: %w", err)
	}
	return nil
}

func (o *operation) variable(name string) string {
	name = strings.ToUpper(notInWord().ReplaceAllString(o.API+"_"+name, "_"))
	return "${" + strings.TrimLeft(name, "_0123456789") + "}"
}

// baseURL leaves the host to a variable, since a document often names a test system.
func (o *operation) baseURL() string {
	if o.URL != "" {
		return strings.TrimSuffix(o.URL, "/")
	}
	servers := slices.Concat(*cmp.Or(o.Servers, &openapi3.Servers{}), o.item.Servers, o.document.Servers)
	path, _ := servers.BasePath() // A server's URL that cannot be read has no path to add.
	return o.variable("URL") + strings.TrimSuffix("/"+strings.Trim(path, "/"), "/")
}

// addCredentials follows the first way to sign in that the operation lists.
func (o *operation) addCredentials() {
	ways := *cmp.Or(o.Security, &o.document.Security)
	first := slices.IndexFunc(ways, func(way openapi3.SecurityRequirement) bool { return len(way) > 0 })
	if first < 0 || o.document.Components == nil {
		return
	}
	headers := o.tool.HTTP.Headers
	for _, name := range slices.Sorted(maps.Keys(ways[first])) {
		ref := o.document.Components.SecuritySchemes[name]
		if ref == nil || ref.Value == nil {
			continue
		}
		switch scheme := ref.Value; {
		case scheme.In == openapi3.ParameterInHeader && scheme.Type == "apiKey":
			headers[http.CanonicalHeaderKey(scheme.Name)] = o.variable(scheme.Name)
		case scheme.In == openapi3.ParameterInQuery:
			o.query = append(o.query, url.QueryEscape(scheme.Name)+"="+o.variable(scheme.Name))
		case scheme.In == openapi3.ParameterInCookie:
			headers["Cookie"] = scheme.Name + "=" + o.variable(scheme.Name)
		case strings.EqualFold(scheme.Scheme, "basic"):
			headers["Authorization"] = "Basic " + o.variable("TOKEN")
		case scheme.Type != "mutualTLS":
			headers["Authorization"] = "Bearer " + o.variable("TOKEN")
		}
	}
}

// argument adds one under a name that is free, and returns its placeholder.
func (o *operation) argument(wanted string, schema object, required bool) string {
	base := cmp.Or(strings.Trim(notInWord().ReplaceAllString(wanted, "_"), "_"), "value")
	name := base
	for n := 2; o.arguments[name] != nil; n++ {
		name = fmt.Sprintf("%s_%d", base, n)
	}
	if o.arguments[name] = schema; required {
		o.required = append(o.required, name)
	}
	return "{{args." + name + "}}"
}

// leaveOut drops what a tool cannot send, unless the operation needs it.
func (o *operation) leaveOut(name string, required bool) error {
	if required {
		return fmt.Errorf("it needs %s, which an http tool cannot spell; write it as a script", name)
	}
	o.tool.LeftOut = append(o.tool.LeftOut, name)
	return nil
}

// addParameters returns the placeholders of those in the path.
func (o *operation) addParameters() (inPath map[string]string, err error) {
	inPath, seen := map[string]string{}, map[[2]string]bool{}
	for _, ref := range slices.Concat(o.Parameters, o.item.Parameters) {
		if ref == nil || ref.Value == nil || seen[[2]string{ref.Value.In, ref.Value.Name}] {
			continue
		}
		p := ref.Value
		seen[[2]string{p.In, p.Name}] = true
		schema, required := o.convert(p.Schema), p.Required || p.In == openapi3.ParameterInPath
		if p.Description != "" {
			schema["description"] = p.Description
		}
		repeats := p.In == openapi3.ParameterInQuery && *cmp.Or(p.Explode, new(p.Style == "" || p.Style == "form"))
		flat := isFlat(schema) && p.Content == nil
		if mayBe(schema, "array") && !repeats {
			separator := cmp.Or(map[string]string{"spaceDelimited": "spaces", "pipeDelimited": "|"}[p.Style], "commas")
			schema = object{
				"type":        "string",
				"description": strings.TrimSpace(p.Description + " Separate values with " + separator + "."),
			}
		}
		switch {
		case !flat || p.In == openapi3.ParameterInCookie || p.Style == "label" || p.Style == "matrix":
			err = cmp.Or(err, o.leaveOut(p.Name, required))
		case p.In == openapi3.ParameterInPath:
			inPath[p.Name] = o.argument(p.Name, schema, true)
		case p.In == openapi3.ParameterInQuery:
			key := url.QueryEscape(p.Name) + "="
			if !slices.ContainsFunc(o.query, func(pair string) bool { return strings.HasPrefix(pair, key) }) {
				o.query = append(o.query, key+o.argument(p.Name, schema, required))
			}
		default:
			o.addHeader(http.CanonicalHeaderKey(p.Name), schema, required)
		}
	}
	return inPath, err
}

func (o *operation) addHeader(name string, schema object, required bool) {
	switch headers := o.tool.HTTP.Headers; {
	case headers[name] != "" || name == "Accept" || name == "Content-Type" || outbound.CheckHeader(name) != nil:
	case strings.HasSuffix(name, "Idempotency-Key"):
		headers[name] = "{{call.id}}"
	case name == "Authorization":
		headers[name] = o.variable(name)
	default:
		headers[name] = o.argument(strings.ToLower(name), schema, required)
	}
}

var errBody = errors.New("its body is neither JSON nor a form of plain fields; write it as a script")

// addBody makes an argument of each field, so that policies can name them, or else one of the whole body.
func (o *operation) addBody() error {
	if o.RequestBody == nil || o.RequestBody.Value == nil || len(o.RequestBody.Value.Content) == 0 {
		return nil
	}
	body, spec := o.RequestBody.Value, o.tool.HTTP
	if o.tool.ReadOnly {
		return o.leaveOut("a body", body.Required)
	}
	kinds := slices.Sorted(maps.Keys(body.Content))
	at := slices.IndexFunc(kinds, func(kind string) bool {
		kind, _, _ = strings.Cut(kind, ";")
		return kind == "application/json" || strings.HasSuffix(kind, "+json") || kind == "*/*"
	})
	isJSON := at >= 0
	if !isJSON {
		at = slices.Index(kinds, "application/x-www-form-urlencoded")
	}
	if at < 0 {
		return errBody
	}
	if strings.Contains(kinds[at], "+json") && !strings.Contains(kinds[at], "*") {
		spec.Headers["Content-Type"] = kinds[at]
	}
	whole := cmp.Or(body.Content[kinds[at]], &openapi3.MediaType{}).Schema
	fields := &openapi3.Schema{Properties: openapi3.Schemas{}}
	switch plain := fieldsOf(whole, fields, 0); {
	case isJSON && (!plain || len(fields.Properties) == 0):
		spec.Body = o.argument("body", o.convert(whole), true)
		return nil
	case !plain:
		return errBody
	}
	return o.addFields(fields, isJSON)
}

func (o *operation) addFields(fields *openapi3.Schema, isJSON bool) (err error) {
	placeholders := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(fields.Properties)) {
		if !isSent(fields.Properties[name]) {
			continue
		}
		schema, required := o.convert(fields.Properties[name]), slices.Contains(fields.Required, name)
		if isJSON || isFlat(schema) {
			placeholders[name] = o.argument(name, schema, required)
		} else {
			err = cmp.Or(err, o.leaveOut(name, required))
		}
	}
	if isJSON {
		o.tool.HTTP.Body = placeholders
	} else {
		o.tool.HTTP.Form = placeholders
	}
	return err
}
