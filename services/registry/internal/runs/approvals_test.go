package runs_test

import (
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/pkg/serve/servetest"
	rt "github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
)

func TestWhoeverJoinsARequestHasAskedForIt(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	service := newService(t, url, url)
	ask := func(token *registryv1.Token) string {
		token.Roles, token.CallerJson = []string{access.Caller}, `{"id":"A"}`
		run, err := service.OpenRun(t.Context(), &registryv1.OpenRunRequest{Token: token, Agent: servetest.Name})
		rt.Must(t, err)
		call := &registryv1.Call{Id: run.GetRun().GetId() + "-1", Tool: "pay", State: serve.Pending}
		saved, err := service.SaveRun(t.Context(), &registryv1.SaveRunRequest{
			RunId: run.GetRun().GetId(), Holder: run.GetHolder(), Close: true,
			Call: &registryv1.StoredCall{Call: call, ArgumentsJson: "{}"},
		})
		rt.Must(t, err)
		return saved.GetCallId()
	}
	person := func(name string) *registryv1.Token {
		return &registryv1.Token{Name: name, Person: name, PersonId: "id of " + name}
	}

	id := ask(&registryv1.Token{Name: "app"})
	if joined := ask(&registryv1.Token{Name: "app", Person: "ada", PersonId: "id of ada"}); joined != id {
		t.Fatalf("the request of a token of the same name is %s, and did not join %s", joined, id)
	}
	stored, err := service.GetCalls(t.Context(), &registryv1.GetCallsRequest{CallIds: []string{id}})
	rt.Must(t, err)
	if call := stored.GetCalls()[0].GetCall(); !access.Asked(person("ada"), call) || access.Asked(person("bob"), call) {
		t.Errorf("the people who asked are %v", call.GetPeople())
	}
}
