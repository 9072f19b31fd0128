package outside

import (
	"net"

	"golang.org/x/sys/unix"
)

// A promptConn acknowledges what it has read before it waits for more. Python's clients send a proxy a
// request's body only once its headers are acknowledged, which Linux otherwise puts off for 40 ms.
type promptConn struct{ *net.TCPConn }

func prompt(conn net.Conn) net.Conn { return promptConn{conn.(*net.TCPConn)} }

func (c promptConn) Read(data []byte) (int, error) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
	}
	return c.TCPConn.Read(data)
}
