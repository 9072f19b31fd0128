package bundle

import "github.com/shipyard-dev/shipyard/pkg/infra/lazy"

// NameRule says what IsName accepts.
const NameRule = "up to 64 letters, digits, dots, dashes and underscores"

var namePattern = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// IsName reports whether a project, an agent, a server or a tool may be called that.
func IsName(name string) bool { return namePattern().MatchString(name) }
