package pgtest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Clients take turns on few backends, so whatever one leaves in a session soon reaches another.
const poolerConfig = `[databases]
* = host=%s port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 8
max_client_conn = 500
client_login_timeout = 20
server_round_robin = 1
max_prepared_statements = %d
`

// EachRoute runs test three times: directly, and through both kinds of Pooler. reach turns the URL of a
// database into the one to use on that route.
func EachRoute(t *testing.T, test func(t *testing.T, reach func(url string) string)) {
	t.Helper()
	t.Run("direct", func(t *testing.T) { test(t, func(url string) string { return url }) })
	t.Run("pooled", func(t *testing.T) { test(t, func(url string) string { return Pooler(t, url, false) }) })
	t.Run("pooled with prepared statements", func(t *testing.T) {
		test(t, func(url string) string { return Pooler(t, url, true) })
	})
}

// Pooler starts a PgBouncer in transaction mode in front of a database, with or without its support for
// prepared statements. It returns the same URL with the pooler's address, and stops when the test ends.
func Pooler(t testing.TB, database string, preparedStatements bool) string {
	t.Helper()
	pooled, _ := RestartablePooler(t, database, preparedStatements)
	return pooled
}

// RestartablePooler is Pooler with a function that kills it, and has it start again after a pause.
func RestartablePooler(t testing.TB, database string, preparedStatements bool) (string, func(pause time.Duration)) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("start PgBouncer, which .ci/pgbouncer installs: %v", err)
		}
	}
	server, err := pgconn.ParseConfig(database)
	check(err)
	pooled, err := url.Parse(database)
	check(err)
	cache, err := os.UserCacheDir()
	check(err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	port := free.Addr().(*net.TCPAddr).Port
	check(free.Close())

	// As root it must run as another user, who cannot enter the test's own folder.
	dir, err := os.MkdirTemp("", "pgbouncer")
	check(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	check(os.Chmod(dir, 0o755))
	users, config := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	check(os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", server.User, server.Password), 0o644))
	prepared := 0
	if preparedStatements {
		prepared = 200
	}
	check(os.WriteFile(config, fmt.Appendf(nil, poolerConfig, server.Host, server.Port, port, users, prepared), 0o644))
	args := []string{"--quiet", config}
	if os.Geteuid() == 0 {
		account := "nobody"
		if sockets, err := os.Stat(server.Host); err == nil { // Only the folder's owner can reach a socket in it.
			owner, err := user.LookupId(fmt.Sprint(sockets.Sys().(*syscall.Stat_t).Uid))
			check(err)
			account = owner.Username
		}
		args = append(args, "--user", account)
	}
	program, err := exec.LookPath(filepath.Join(cache, "shipyard", "pgbouncer"))
	check(err)
	// The shell ends it for good when its input closes, which happens even if the test is killed.
	const supervise = `while :; do "$@" & read -r pause; kill -KILL $!; wait; sleep "${pause:?}" || exit; done`
	cmd := exec.Command("/bin/sh", append([]string{"-c", supervise, "sh", program}, args...)...)
	input, err := cmd.StdinPipe()
	check(err)
	check(cmd.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
	})

	pooled.Host = net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	query := pooled.Query()
	query.Del("host")
	query.Del("port")
	pooled.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		conn, err := net.Dial("tcp", pooled.Host)
		if err == nil {
			check(conn.Close())
			return pooled.String(), func(pause time.Duration) { _, _ = fmt.Fprintln(input, pause.Seconds()) }
		}
		if time.Now().After(deadline) {
			check(err)
		}
	}
}
