package pgtext

import "time"

// SetStatementLimit spares a test the real one.
func (c *Conn) SetStatementLimit(limit time.Duration) { c.statementLimit = limit }
