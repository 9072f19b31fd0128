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
	waiting, ada := w.say("", `credit {"amount": 30}`).Tools[0].GetCallId(), "SHIPYARD_TOKEN="+w.Token(t, "ada", "--role", "approver")
	home, backup := "SHIPYARD_HOME="+w.Home, filepath.Join(t.TempDir(), "backup.zip")
	key, versions := w.want(home+" key", 0).Stdout, w.want("versions teller", 0).Stdout
	w.want(home+" backup "+backup, 0, "holds the keys")
	if info, err := os.Stat(backup); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup is %v, %v", info, err)
	}
	w.want(ada+" approvals approve "+waiting, 0)
	w.want(home+" restore "+backup, 2, "nothing was restored", "in use")
	w.want("SHIPYARD_HOME="+t.TempDir()+" backup "+backup, 3, "no server has run")

	if err := errors.Join(w.Signal(syscall.SIGTERM), os.RemoveAll(w.Home)); err != nil {
		t.Fatal(err)
	}
	whole, _ := os.ReadFile(backup)
	damaged := slices.Clone(whole)
	damaged[bytes.Index(whole, []byte("tables/blobs"))+100] ^= 1
	for content, cause := range map[string]string{string(whole[:len(whole)/2]): "cannot be read as a backup", string(damaged): "not a whole backup"} {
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
