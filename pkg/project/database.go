package project

import (
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// A DatabaseSource is a file, a folder or a command that a twin is made from.
type DatabaseSource struct {
	Node node `yaml:",self"`
	Path text `yaml:"path,short"`
	// Skip names files of a folder that are known to be no part of the schema.
	Skip    []text `yaml:"skip"`
	Command []text `yaml:"command"`
	Code    []text `yaml:"code"`
	Env     []text `yaml:"env"`
}

// The values of database.platform.
const (
	Supabase   = "supabase"
	NoPlatform = "none"
)

// OnSupabase goes by database.platform, or else by the folder in which Supabase's CLI keeps a schema.
func (c *Config) OnSupabase() bool {
	if c.Database.Platform.Given() {
		return c.Database.Platform.Value == Supabase
	}
	return slices.ContainsFunc(c.Database.Schema, func(source DatabaseSource) bool {
		return strings.Contains("/"+source.Path.Value, "/supabase/")
	})
}

// Session has only the settings of database.session.
func (c *Config) Session() bundle.Database {
	session := bundle.Database{Settings: map[string]string{}}
	for _, setting := range c.Database.Session.Settings {
		session.Settings[setting.Key.Value] = setting.Value.Value
	}
	isClaim := func(setting yamldoc.Entry[text]) bool { return strings.HasPrefix(setting.Key.Value, "request.jwt.") }
	if c.OnSupabase() && c.Database.Session.Role.Given() && !slices.ContainsFunc(c.Database.Session.Settings, isClaim) {
		session.Settings["request.jwt.claims"] = "caller.*"
	}
	return session
}

// TwinDatabase is what the project's twins are made from.
func (c *Config) TwinDatabase(files []*twinv1.DatabaseFile) *twinv1.Database {
	session := c.Session()
	return &twinv1.Database{
		Files: files, SessionRole: c.Database.Session.Role.Value, Collation: c.Database.Collation.Value,
		TimeZone: session.Setting("timezone"), SearchPath: session.Setting("search_path"),
		SkipExtensions: yamldoc.Values(c.Database.SkipExtensions), Supabase: c.OnSupabase(),
	}
}
