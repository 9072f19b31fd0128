package platform

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func TestABackupOfARunningServerRestoresEverything(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.want("deploy teller", 0)
	// This file is kept in several chunks.
	w.write(file("blocks/tone.md", "Be brief."), file("schema.sql", schema, "-- "+strings.Repeat("a long comment ", 200_000)))
	w.want("deploy teller", 0)
	run := w.say("", "hello there").Done.GetRunId()
	waiting, ada := w.say("", `credit {"amount": 30}`).Tools[0].GetCallId(),
		"SHIPYARD_TOKEN="+w.Token(t, "ada", "--role", "approver")
	home, backup := "SHIPYARD_HOME="+w.Home, filepath.Join(t.TempDir(), "backup.zip")
	key, versions := w.want(home+" key", 0).Stdout, w.want("versions teller", 0).Stdout
	w.want(home+" backup "+backup, 0, "holds the keys")
	if info, err := os.Stat(backup); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup is %v, %v", info, err)
	}
	w.want(ada+" approvals approve "+waiting, 0)
	w.want(home+" restore "+backup, 2, "nothing was restored", "in use")
	w.want("SHIPYARD_HOME="+t.TempDir()+" backup "+backup, 3, "no server has run")
	w.want(home+" backup "+t.TempDir(), 2, "is not a plain file")
	w.want("SHIPYARD_HOME="+t.TempDir()+" key retire signing", 3, "there is no signing key")

	if err := errors.Join(w.Signal(syscall.SIGTERM), os.RemoveAll(w.Home)); err != nil {
		t.Fatal(err)
	}
	whole, _ := os.ReadFile(backup)
	damaged := slices.Clone(whole)
	damaged[bytes.Index(whole, []byte("tables/blobs"))+100] ^= 1
	for content, cause := range map[string]string{string(whole[:len(whole)/2]): "it is cut short", string(damaged): "not a whole backup"} {
		if err := os.WriteFile(backup+".bad", []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		w.want(home+" restore "+backup+".bad", 2, cause)
	}
	w.want(home+" restore "+backup, 0, "1 call was waiting")
	w.want(home+" backup "+backup+".again", 0)
	w.Start()
	w.api = w.API(t, harness.AdminToken)

	w.want(home+" key", 0, key)
	w.want("versions teller", 0, versions)
	w.want("runs show "+run, 0, "hello there")
	wantText(t, w.say(run, "and again").Done.GetReply(), "Be brief.")
	w.want("rollback teller", 0)
	wantText(t, w.say("", "hi").Done.GetReply(), "Be kind.")
	if _, err := w.api.Deploy(t.Context(), &registryv1.DeployRequest{Request: &gatev1.GateRequest{Name: "teller"}}); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the server's own files pass again", func() bool { return strings.Contains(w.want("agents", 0).Stdout, "v3") })
	w.want("audit verify", 0)
	w.want("audit --action backup.restored", 0, "unknown_calls")
	// It ran after the backup, and must not run again.
	w.want(ada+" approvals approve "+waiting, 1, "unknown")
	w.wantRows("credits", 1)
	w.want("doctor", 0, "audit stream")
}

// Either may have been blocked or cancelled since, so a second play must not make it live.
func TestAGateThatWasUnderWayAtABackupNeverPasses(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.want("deploy teller --hold", 0)
	w.want("deploy teller --hold", 0)
	if _, err := w.Records(t).Exec(t.Context(), `delete from attempts; update versions set state = 1, verdict = 0, hold = false;
		update gates set state = 'running', passed = 0, updated_at = now() + interval '1 hour';
		update gates set state = 'building', report = null, total = 0, queued = 0, twins = '' where id = (select gate_id from versions where number = 2)`); err != nil {
		t.Fatal(err)
	}
	home, backup := "SHIPYARD_HOME="+w.Home, filepath.Join(t.TempDir(), "backup.zip")
	w.want(home+" backup "+backup, 0)
	if err := errors.Join(w.Signal(syscall.SIGTERM), os.RemoveAll(w.Home)); err != nil {
		t.Fatal(err)
	}
	w.want(home+" key init", 0)
	w.want(home+" restore "+backup, 0, "data.key.before-", "signing.pem.before-")
	w.Start()
	if _, err := w.Records(t).Exec(t.Context(), "update gates set updated_at = now() - interval '1 hour'"); err != nil {
		t.Fatal(err)
	}
	eventually(t, "both have a verdict", func() bool { return !strings.Contains(w.want("versions teller", 0).Stdout, "gating") })
	if versions := w.want("versions teller --json", 0).Stdout; strings.Count(versions, "restored from a backup") != 2 ||
		strings.Contains(versions, "PASSED") {
		t.Error(versions)
	}
}

func TestAServerDoesNotStartOnAnotherDataKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.want("deploy teller", 0)
	turn := w.say("", `credit {"amount": 30}`)
	home, file := "SHIPYARD_HOME="+w.Home, filepath.Join(w.Home, "keys", "data.key")
	key, err := os.ReadFile(file)
	if err := errors.Join(err, os.WriteFile(file, make([]byte, len(key)), 0o600)); err != nil {
		t.Fatal(err)
	}
	w.want("doctor", 1, "FAIL  data key")
	w.want(home+" backup "+filepath.Join(t.TempDir(), "backup.zip"), 3, "nothing was saved", file)
	lose := func() {
		if err := errors.Join(w.Signal(syscall.SIGTERM), os.Remove(file)); err != nil {
			t.Fatal(err)
		}
		w.want(home+" up --listen 127.0.0.1:0", 3, "cannot be decrypted", file, "--erase-unreadable")
	}

	lose()
	if err := os.WriteFile(file, key, 0o600); err != nil {
		t.Fatal(err)
	}
	w.want(home+" key retire data --erase-unreadable", 0, "of 0 runs")
	w.Start()
	w.want("runs show "+turn.Done.GetRunId(), 0, "credit")

	lose()
	w.want(home+" key retire data", 3, "no key was retired")
	w.want(home+" key retire data --erase-unreadable", 0, "of 2 runs and calls")
	w.Start()
	w.api = w.API(t, harness.AdminToken)
	w.want("SHIPYARD_TOKEN="+w.Token(t, "ada", "--role", "approver")+" approvals approve "+turn.Tools[0].GetCallId(), 1, "unknown")
	w.wantRows("credits", 0)
	w.want("runs show "+turn.Done.GetRunId(), 0)
	wantText(t, w.say("", "hi").Done.GetReply(), "Be kind.")
	w.want("audit --action unreadable.erased", 0, "records")
	w.want("doctor", 0)
}
