package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

// AdminToken is that of every Server.
const AdminToken = "admin-token-of-the-tests"

// A Server is shipyard up, in a home of its own, until the test ends.
type Server struct {
	URL, Home string
	// SignInURL is the link that it printed.
	SignInURL string
	t         testing.TB
	args      []string
	cmd       *exec.Cmd
	log       bytes.Buffer
}

// Up starts a server. Its arguments are variables, and then flags.
func Up(t testing.TB, args ...string) *Server {
	t.Helper()
	s := &Server{t: t, Home: pgtest.Home(t, "registry", "twins"), URL: "http://127.0.0.1:0"}
	variables := 0
	for variables < len(args) && !strings.HasPrefix(args[variables], "-") {
		variables++
	}
	s.args = append(
		append([]string{"SHIPYARD_HOME=" + s.Home, "SHIPYARD_ADMIN_TOKEN=" + AdminToken}, args[:variables]...),
		"up",
		"--json",
	)
	s.args = append(s.args, args[variables:]...)
	t.Cleanup(func() {
		if err := s.Signal(syscall.SIGTERM); err != nil || t.Failed() {
			t.Errorf("the server ended with %v, and said:\n%.4000s", err, &s.log)
		}
	})
	s.Start()
	return s
}

// Start starts the server again, on the same home and port.
func (s *Server) Start() {
	s.t.Helper()
	_, address, _ := strings.Cut(s.URL, "://")
	s.cmd = Command(s.Home, append(s.args, "--listen", address)...)
	s.cmd.Stderr = &s.log
	out, err := s.cmd.StdoutPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	var announced struct {
		URL, Error string
		SignInURL  string `json:"signin_url"`
	}
	if err == nil {
		err = json.NewDecoder(out).Decode(&announced)
	}
	if err != nil || announced.URL == "" {
		s.t.Fatalf("the server did not start: %v %s", err, announced.Error)
	}
	s.URL, s.SignInURL = announced.URL, announced.SignInURL
}

// Signal sends a signal, and waits for the server to end.
func (s *Server) Signal(signal syscall.Signal) error {
	if s.cmd.ProcessState != nil {
		return nil
	}
	_ = s.cmd.Process.Signal(signal)
	return s.cmd.Wait()
}

// Run runs a command against the server, as its admin unless SHIPYARD_TOKEN is among the arguments.
func (s *Server) Run(t testing.TB, dir string, args ...string) Outcome {
	t.Helper()
	return Run(t, dir, append([]string{"SHIPYARD_URL=" + s.URL, "SHIPYARD_TOKEN=" + AdminToken}, args...)...)
}

// Token creates a token with the flags of tokens create, and returns its secret.
func (s *Server) Token(t testing.TB, name string, flags ...string) string {
	t.Helper()
	return strings.TrimSpace(s.Run(t, s.Home, append([]string{"tokens", "create", name}, flags...)...).Want(t, 0).Stdout)
}

// Conn is a gRPC connection with no token.
func (s *Server) Conn(t testing.TB) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(strings.TrimPrefix(s.URL, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// API is the gRPC API as a token sees it.
func (s *Server) API(t testing.TB, token string) apiclient.API {
	return apiclient.New(s.Conn(t), token)
}

// Records is a connection to the registry's own database, for a test that has to age or damage it.
func (s *Server) Records(t testing.TB) *pgx.Conn {
	t.Helper()
	pid, pidErr := os.ReadFile(filepath.Join(s.Home, "postgres/registry/data/postmaster.pid"))
	password, err := os.ReadFile(filepath.Join(s.Home, "postgres/registry/password"))
	if err := errors.Join(pidErr, err); err != nil {
		t.Fatal(err)
	}
	postmaster := strings.Split(string(pid), "\n")
	db, err := pgx.Connect(
		t.Context(),
		fmt.Sprintf(
			"host='%s' port=%s user=postgres dbname=registry sslmode=disable password='%s'",
			postmaster[4],
			postmaster[3],
			bytes.TrimSpace(password),
		),
	)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close(context.Background()) })
	return db
}
