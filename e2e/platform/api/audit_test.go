package api

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	return string(must(os.ReadFile(filepath.Join(path...)))(t))
}

func TestTheExampleConsumerResumes(t *testing.T) {
	t.Parallel()
	address, dir, binary := freeAddress(t), t.TempDir(), buildExample(t, "audit-consumer")
	s := harness.Up(t, "--nats-listen", address)
	token := roleToken(t, s, "viewer")
	out := must(os.OpenFile(filepath.Join(dir, "out"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))(t)
	defer out.Close()
	start := func() *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), binary, "-url", address)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{"SHIPYARD_TOKEN=" + token}, out, &strings.Builder{}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		return cmd
	}
	wantEnd := func(cmd *exec.Cmd, code int, text string) {
		t.Helper()
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != code || !strings.Contains(fmt.Sprint(cmd.Stderr), text) {
			t.Fatalf("the consumer ended with %v and %q, want %d and %q", cmd.ProcessState, cmd.Stderr, code, text)
		}
	}
	printed := func(n int) {
		t.Helper()
		eventually(t, fmt.Sprint(n, " entries are printed"), func() bool { return strings.Count(read(t, out.Name()), "\n") >= n })
	}

	consumer := start()
	printed(2)
	_ = consumer.Process.Signal(syscall.SIGTERM)
	wantEnd(consumer, 0, "")
	roleToken(t, s, "caller")
	consumer = start()
	printed(3)

	_ = s.Signal(syscall.SIGTERM)
	s.Start()
	roleToken(t, s, "approver")
	printed(4)

	// A stream that was lost is filled again from Postgres.
	_ = s.Signal(syscall.SIGTERM)
	if err := os.Rename(filepath.Join(s.Home, "nats/jetstream/audit"), filepath.Join(dir, "lost")); err != nil {
		t.Fatal(err)
	}
	s.Start()
	roleToken(t, s, "deployer")
	printed(5)

	var subjects []string
	for line := range strings.Lines(read(t, out.Name())) {
		var entry struct{ Sequence, Subject string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Fatal(err)
		}
		subjects = append(subjects, entry.Sequence+":"+entry.Subject)
	}
	if got, want := strings.Join(subjects, " "), "1:admin 2:a-viewer 3:a-caller 4:a-approver 5:a-deployer"; got != want {
		t.Fatalf("it printed %s, want %s", got, want)
	}

	s.Run(t, s.Home, "tokens", "revoke", "a-viewer").Want(t, 0)
	wantEnd(consumer, 1, "uthorization")
	token = harness.AdminToken
	harness.Write(t, dir, "-- audit.state --\n"+`{"Sequence": 2, "Hash": "of another chain"}`)
	wantEnd(start(), 1, "entry 3 does not follow")
}

func TestVerifyFindsTampering(t *testing.T) {
	t.Parallel()
	s := harness.Up(t)
	for _, role := range []string{"viewer", "caller", "approver"} {
		roleToken(t, s, role)
	}
	db := s.Records(t)
	must(db.Exec(t.Context(), "create temp table kept as table audit; create temp table kept_head as table audit_head"))(t)

	var whole struct {
		Entries int
		Head    string `json:"head_hash"`
	}
	if s.Run(t, s.Home, "audit", "verify", "--json").Want(t, 0).JSON(t, &whole); whole.Entries != 4 {
		t.Fatalf("the chain has %d entries", whole.Entries)
	}
	const cut = "delete from audit where sequence = 4"
	for _, c := range []struct{ edit, flags, says string }{
		{"update audit set actor = 'nobody' where sequence = 2", "", "entry 2 has been changed"},
		{"update audit set at = at + interval '1 microsecond' where sequence = 4", "", "entry 4 has been changed"},
		{"delete from audit where sequence = 2", "", "entry 2 is missing"},
		{cut, "", "entry 4 is missing"},
		{"delete from audit", "", "entry 1 is missing"},
		{cut + "; update audit_head set (sequence, hash) = (select sequence, hash from audit where sequence = 3)", "--includes " + whole.Head, "no entry has the hash"},
	} {
		must(db.Exec(t.Context(), c.edit))(t)
		s.Run(t, s.Home, strings.Fields("audit verify "+c.flags)...).Want(t, 1, c.says)
		must(
			db.Exec(
				t.Context(),
				"delete from audit; delete from audit_head; insert into audit table kept; insert into audit_head table kept_head",
			),
		)(
			t,
		)
	}
	s.Run(t, s.Home, "audit", "verify", "--includes", whole.Head).Want(t, 0)
}
