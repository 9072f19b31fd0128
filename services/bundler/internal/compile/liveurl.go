package compile

import (
	"net/url"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

var (
	variableReference = lazy.Regexp(`\$\{\w+(:-)?([^}]*)\}`)
	passwordSetting   = lazy.Regexp(`(?i)(^|[\s?&])(ssl)?password\s*=\s*[^\s&]`)
)

// liveURL refuses a password that is written out, since it would be frozen into the bundle.
func (c *compiler) liveURL() string {
	live := c.project.Config.Database.Live
	if _, err := outbound.ParseEnv(live.Value); err != nil {
		c.Add(live.Pos, "%v", err)
	}
	written := variableReference().ReplaceAllString(live.Value, "$2")
	password := ""
	if address, err := url.Parse(written); err == nil {
		password, _ = address.User.Password()
	}
	if password != "" || passwordSetting().MatchString(written) {
		c.Add(
			yamldoc.Pos{Path: live.Path, Line: live.Line},
			"live holds a password; put the URL or the password in a variable, and write ${NAME} here",
		)
	}
	return live.Value
}
