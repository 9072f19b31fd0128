package toolcall

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// MaxArguments is the most that one call's arguments may hold, in bytes.
const MaxArguments = 256 << 10

const inputURL = "shipyard:///input"

// An Input is a tool's compiled JSON Schema.
type Input struct {
	document map[string]any
	schema   *jsonschema.Schema
}

// CompileInput checks a schema. It follows no reference to a file or a URL.
func CompileInput(text string) (*Input, error) {
	document := exact.Object(text)
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.AssertFormat()
	if err := compiler.AddResource(inputURL, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(inputURL)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = oneLine(invalid.Err)
	}
	return &Input{document, schema}, err
}

// oneLine keeps the causes of a validation error and drops its frame.
func oneLine(err error) error {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	var causes []string
	var collect func(*jsonschema.ValidationError)
	collect = func(e *jsonschema.ValidationError) {
		if len(e.Causes) == 0 {
			causes = append(causes, strings.TrimPrefix(e.Error(), "at '': "))
		}
		for _, cause := range e.Causes {
			collect(cause)
		}
	}
	collect(invalid)
	slices.Sort(causes)
	return errors.New(strings.Join(causes[:min(len(causes), 5)], "; "))
}

// Property returns an argument's schema, or nil.
func (in *Input) Property(name string) map[string]any {
	properties, _ := in.document["properties"].(map[string]any)
	property, _ := properties[name].(map[string]any)
	return property
}

// Properties lists the arguments.
func (in *Input) Properties() []string {
	properties, _ := in.document["properties"].(map[string]any)
	return slices.Sorted(maps.Keys(properties))
}

// TypeOf returns the one type besides null that a schema allows, or "".
func TypeOf(schema map[string]any) string {
	types, ok := schema["type"].([]any)
	if !ok {
		types = []any{schema["type"]}
	}
	types = slices.DeleteFunc(slices.Clone(types), func(t any) bool { return t == "null" })
	if len(types) != 1 {
		return ""
	}
	name, _ := types[0].(string)
	return name
}

func (in *Input) without(bound map[string]string) string {
	document := exact.Map(in.document, func(leaf any) any { return leaf }).(map[string]any)
	properties, _ := document["properties"].(map[string]any)
	for name := range bound {
		delete(properties, name)
		if required, ok := document["required"].([]any); ok {
			document["required"] = slices.DeleteFunc(required, func(other any) bool { return other == name })
		}
	}
	return exact.String(document)
}

func parseArguments(text string) (map[string]any, error) {
	if len(text) > MaxArguments {
		return nil, fmt.Errorf("they hold more than the limit of %d KiB", MaxArguments>>10)
	}
	if strings.TrimSpace(text) == "" {
		return map[string]any{}, nil
	}
	value, err := exact.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("they are not JSON: %w", err)
	}
	args, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("they must be a JSON object")
	}
	return args, nil
}

// Bind fills arguments from the caller, over whatever the model gave for them.
func (in *Input) Bind(args map[string]any, bound map[string]string, caller map[string]any) error {
	for name, field := range bound {
		value, ok := caller[field]
		if !ok || value == nil {
			return fmt.Errorf("the caller has no %s", field)
		}
		// An id may be a number to the application and text to the tool, or the other way round.
		text := exact.Text(value)
		switch kind := TypeOf(in.Property(name)); {
		case kind == "string":
			value = text
		case (kind == "integer" || kind == "number") && json.Valid([]byte(text)):
			if _, ok := exact.Number(text); ok {
				value = json.Number(text)
			}
		}
		if property := in.schema.Properties[name]; property != nil {
			if err := property.Validate(value); err != nil {
				return fmt.Errorf("the caller's %s does not fit argument %s: %w", field, name, oneLine(err))
			}
		}
		args[name] = value
	}
	return nil
}

// CheckDefaults refuses a default that its own argument does not allow, for which a model would be blamed.
func (in *Input) CheckDefaults() error {
	for _, name := range slices.Sorted(maps.Keys(in.schema.Properties)) {
		if property := in.schema.Properties[name]; property.Default != nil && *property.Default != nil {
			if err := property.Validate(*property.Default); err != nil {
				return fmt.Errorf("the default of %s does not fit it: %w", name, oneLine(err))
			}
		}
	}
	return nil
}

// Check fills in defaults and validates. A null that an argument does not allow counts as absent,
// whether a model sends it or the schema has it as the default.
func (in *Input) Check(args map[string]any) error {
	for name, property := range in.schema.Properties {
		value, given := args[name]
		if given && value == nil && property.Validate(nil) != nil {
			delete(args, name)
			given = false
		}
		if !given && property.Default != nil && (*property.Default != nil || property.Validate(nil) == nil) {
			args[name] = *property.Default
		}
	}
	return oneLine(in.schema.Validate(args))
}
