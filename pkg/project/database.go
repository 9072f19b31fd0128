package project

import (
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// Session has only the settings of database.session.
func (c *Config) Session() bundle.Database {
	session := bundle.Database{Settings: map[string]string{}}
	for _, setting := range c.Database.Session.Settings {
		session.Settings[setting.Key.Value] = setting.Value.Value
	}
	return session
}

// TwinDatabase is what the project's twins are made from.
func (c *Config) TwinDatabase(files []*twinv1.DatabaseFile) *twinv1.Database {
	session := c.Session()
	return &twinv1.Database{
		Files: files, SessionRole: c.Database.Session.Role.Value, Collation: c.Database.Collation.Value,
		TimeZone: session.Setting("timezone"), SearchPath: session.Setting("search_path"),
	}
}
