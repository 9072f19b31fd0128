package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const nobody = 65534

// A Postgres is a server that can be restarted at the same address.
type Postgres struct {
	*Process
	URL  string
	Disk Disk
	// Pool is the superuser's.
	Pool *pgxpool.Pool
}

// Postgres starts a new server. It syncs to disk unless the settings say otherwise.
func (c *Cluster) Postgres(name string, settings ...string) *Postgres {
	bin := harness.Variable("SHIPYARD_POSTGRES_BIN")
	dir, err := os.MkdirTemp("/tmp", "shipyard-cluster-") // Another user cannot enter the test's own folder.
	c.check(err)
	c.t.Cleanup(func() { _ = os.RemoveAll(dir) })
	disk := c.disk(dir)
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, program), append(args, "-D", filepath.Join(dir, "data"))...)
		if cmd.Dir = dir; os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return cmd
	}
	c.check(os.WriteFile(filepath.Join(dir, "password"), []byte("secret"), 0o644))
	if os.Geteuid() == 0 {
		c.check(os.Chown(dir, nobody, nobody))
	}
	initdb := command(
		"initdb", "--no-sync", "-U", "postgres", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--locale", "C",
	)
	if output, err := initdb.CombinedOutput(); err != nil {
		c.t.Fatalf("initdb: %v\n%s", err, output)
	}
	address := FreeAddress()
	host, port, _ := net.SplitHostPort(address)
	args := []string{"-k", "", "-h", host, "-p", port, "-c", "max_connections=500", "-c", "timezone=UTC"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	pg := &Postgres{URL: "postgres://postgres:secret@" + address + "/postgres?sslmode=disable", Disk: disk}
	pg.Process = c.spawn("postgres-"+name, syscall.SIGQUIT, func() *exec.Cmd { return command("postgres", args...) })
	pg.Pool, err = pgxpool.New(context.Background(), pg.URL+"&application_name=test")
	c.check(err)
	c.t.Cleanup(pg.Pool.Close)
	Eventually(c.t, name+" answers", func() bool { return pg.Pool.Ping(c.t.Context()) == nil })
	return pg
}

// A NATS is one server of the cluster.
type NATS struct {
	*Process
	Store string
	Disk  Disk
}

var natsBinary = sync.OnceValues(func() ([]byte, error) {
	find := exec.Command("go", "tool", "-n", "nats-server")
	find.Dir, find.Env = filepath.Join(harness.Root, "e2e"), append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	return find.Output()
})

// NATSBinary is the server of the version that Shipyard embeds.
func NATSBinary(t testing.TB) string {
	path, err := natsBinary()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(path))
}

// claims has a UDP socket for each address given out. It keeps every test process from giving it out again.
var claims sync.Map

// FreeAddress is on loopback, below the ports that the system hands out, so it stays free between two lives.
func FreeAddress() string {
	for {
		address := fmt.Sprint("127.0.0.1:", 20000+rand.IntN(12000))
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		claims.Store(address, claim)
		if listener, err := net.Listen("tcp", address); err == nil {
			defer listener.Close()
			return address
		}
	}
}

func (c *Cluster) startNATS(nodes int) {
	binary := NATSBinary(c.t)
	var clients, routes []string
	for range nodes {
		clients, routes = append(clients, FreeAddress()), append(routes, FreeAddress())
	}
	for i := range nodes {
		name := fmt.Sprint("nats-", i)
		disk := c.disk(c.path(name))
		store := filepath.Join(c.path(name), "store")
		config := fmt.Sprintf(
			"server_name: %s\nlisten: %q\njetstream {store_dir: %q, sync_interval: always}\nauthorization {user: shipyard, password: secret}\n",
			name,
			clients[i],
			store,
		)
		if nodes > 1 {
			config += fmt.Sprintf(
				"cluster {name: shipyard, listen: %q, routes: [\"nats://%s\"]}\n",
				routes[i],
				strings.Join(routes, `", "nats://`),
			)
		}
		c.check(os.WriteFile(store+".conf", []byte(config), 0o600))
		c.NATS = append(c.NATS, &NATS{Store: store, Disk: disk, Process: c.spawn(name, syscall.SIGKILL, func() *exec.Cmd {
			return exec.Command(binary, "-c", store+".conf")
		})})
	}
	c.NATSURL = "nats://shipyard:secret@" + strings.Join(clients, ",nats://shipyard:secret@")
}
