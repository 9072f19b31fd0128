package dashboard

import (
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func TestVersionsAreComparedWithWhatWasLive(t *testing.T) {
	t.Parallel()
	s, dir := harness.Up(t), harness.Project(t, strings.Replace(bank, "Here is a little.", "<script>alert(1)</script>", 1))
	s.Run(t, dir, "deploy", "teller").Want(t, 0)
	s.Run(t, dir, "deploy", "teller", "--model", "dummy/reckless").Want(t, 1)
	harness.Write(t, dir, strings.Replace(bank, "A lot please", "A great deal please", 1))
	s.Run(t, dir, "deploy", "teller").Want(t, 0)
	s.Run(t, dir, "deploy", "desk").Want(t, 0)
	gateOf := func(name string, number int32) string {
		request := &registryv1.GetVersionRequest{Name: name, Version: number}
		return must(s.API(t, harness.AdminToken).GetVersion(t.Context(), request))(t).GetVersion().GetGateId()
	}

	admin := signIn(t, s.URL, harness.AdminToken)
	admin.get("/agents/bank/teller").want(200, "from=1&to=3", "v2: 0%", "v3: 100%").lacks("from=2")
	admin.get("/agents/bank/teller/diff?from=1&to=3").want(200, "A lot please", "A great deal please")
	both := "/compare?gate=" + gateOf("teller", 1) + "&gate=" + gateOf("teller", 2)
	admin.get(both).want(200, "that passed is v1", "Every row ended as it began", "credits", "alert(1)").
		lacks("<script>alert", "Promote")
	admin.get("/compare?gate="+gateOf("teller", 1)).want(200, "Tick from 2 to 8")
	admin.get("/compare?gate="+gateOf("teller", 1)+"&gate="+gateOf("desk", 1)).want(400, "one agent or server")
	signIn(t, s.URL, s.Token(t, "other", "--role", "viewer", "--team", "loans")).get(both).want(404).lacks("credits")
}
