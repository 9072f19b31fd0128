package bundler

import "github.com/shipyard-dev/shipyard/pkg/project"

// Formats lists the kinds of YAML file that a project holds, each with its JSON Schema.
func Formats() []project.Format { return project.Formats() }
