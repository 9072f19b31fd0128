package journal

import "github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"

// RememberLogin notes the password that the slot's role has been given.
var RememberLogin = pgtext.SQL("update shipyard.first_login set password = (table shipyard.login)")

// roleCommands selects the commands that no trigger sees, as entries that follow the journal's and have no writer.
var roleCommands = pgtext.SQL("select 9223372036854775806, 'C', 0, null, tag, object, null, null from shipyard.role_commands")
