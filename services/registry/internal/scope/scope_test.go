package scope_test

import (
	"testing"

	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	rt "github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
)

func TestAnAgentOutsideTheScopeLooksLikeNone(t *testing.T) {
	w, ctx := rt.New(t), t.Context()
	for project, team := range map[string]string{"shop": "red", "bank": "blue"} {
		_, err := w.Store.LockAgent(ctx, project, rt.Teller, team)
		rt.Must(t, err)
	}
	find := func(token *registryv1.Token, project, name string) string {
		agent, err := scope.FindAgent(ctx, w.Store.Queries, token, project, name)
		return agent.Project + status.Convert(err).Message()
	}
	for want, got := range map[string]string{
		"shop": find(&registryv1.Token{Team: "red"}, "", rt.Teller),
		"bank": find(&registryv1.Token{}, "bank", rt.Teller),
		`projects bank and shop both have "teller"; name the project`: find(&registryv1.Token{}, "", rt.Teller),
		`token "ann" is limited to project shop`:                      find(&registryv1.Token{Name: "ann", Project: "shop"}, "bank", rt.Teller),
		`no agent named "teller" has been deployed`:                   find(&registryv1.Token{Team: "green"}, "", rt.Teller),
		`no agent named "teler" has been deployed`:                    find(&registryv1.Token{Team: "green"}, "", "teler"),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlySomeTokensSayWhoTheCallerIs(t *testing.T) {
	const ann, bob = `{"id":"ann"}`, `{"id":"bob"}`
	for name, tc := range map[string]struct {
		token         *registryv1.Token
		claimed, want string
	}{
		"no claim is no caller":           {&registryv1.Token{}, " ", "{}"},
		"a plain token may claim none":    {&registryv1.Token{}, ann, ""},
		"a person's token is that person": {&registryv1.Token{CallerJson: ann}, "{}", ann},
		"a person's token is nobody else": {&registryv1.Token{CallerJson: ann}, bob, ""},
		"equal callers are spelt alike":   {&registryv1.Token{SpeaksForCallers: true}, `{ "id" : "bob" }`, bob},
		"a caller must be an object":      {&registryv1.Token{SpeaksForCallers: true}, `"bob"`, ""},
	} {
		if got, err := scope.CallerOf(tc.token, tc.claimed); got != tc.want || (err == nil) == (tc.want == "") {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
