package outside

import "net"

func prompt(conn net.Conn) net.Conn { return conn }
