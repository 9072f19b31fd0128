package mcp

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

func TestATurnThatFailsShowsItsCallsAndItsRun(t *testing.T) {
	t.Parallel()
	model := harness.Model(t, func(chat harness.Chat) harness.Answer {
		if chat.Step() > 0 && strings.HasSuffix(chat.Last("user"), "outage") {
			return harness.Answer{Status: http.StatusBadRequest}
		}
		return clerk(chat)
	})
	server, dir := harness.Up(t, model), harness.Project(t, deskProject, counter)
	server.Run(t, dir, "deploy", "clerk").Want(t, 0)
	const message = "Credit 20 outage"

	var turn struct {
		RunID          string `json:"run_id"`
		Outcome, Error string
		Tools          []struct{ Tool, Outcome string }
	}
	server.Run(t, dir, "chat", "clerk", message, "--caller", "account=A", "--json").Want(t, 3).JSON(t, &turn)
	if turn.Outcome != "failed" || !strings.Contains(turn.Error, turn.RunID) || len(turn.Tools) != 1 ||
		turn.Tools[0].Outcome != "ok" {
		t.Errorf("the command printed %+v", turn)
	}
	server.Run(t, dir, "chat", "clerk", "Hi", "--caller", "account=A", "--run", turn.RunID).Want(t, 0)

	alone := harness.ServeBundle(t, harness.Export(t, dir, "clerk", model), model, "SHIPYARD_MCP_SPEAKS_FOR_CALLERS=1",
		liveDatabase(t, dir))
	for url, token := range map[string]string{at(server, "clerk"): harness.AdminToken, alone + "/mcp": harness.BundleToken} {
		connectTo(t, url, with2026, member(token, "B"), nil).
			refused("ask_clerk", `{"message": "`+message+`"}`, `"conversation_id":"`, `"outcome":"ok"`, "has no reply")
	}
}

func liveDatabase(t *testing.T, project string) (variable string) {
	url := pgtest.URL(t)
	schema, err := os.ReadFile(filepath.Join(project, "schema.sql"))
	if err != nil {
		t.Fatal(err)
	}
	conn, err := pgtext.Connect(t.Context(), url, nil)
	if err == nil {
		defer conn.Close()
		err = conn.Script(t.Context(), string(schema))
	}
	if err != nil {
		t.Fatal(err)
	}
	return "DATABASE_URL=" + url
}
