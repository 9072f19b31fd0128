package access

import (
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// Person has the name and the id of the signed-in person who answers for a token, or nothing.
func Person(token *registryv1.Token) []string {
	if token.GetPersonId() == "" {
		return nil
	}
	return []string{token.GetPerson(), token.GetPersonId()}
}

// Asked reports whether a token counts as one who asked for a call, and so may not approve it.
func Asked(token *registryv1.Token, call *registryv1.Call) bool {
	if slices.Contains(call.GetRequestedBy(), token.GetName()) {
		return true
	}
	// A provider may spell an address in another case than the operator did in a token's name.
	among := func(names []string, wanted string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, wanted) })
	}
	return among(call.GetPeople(), token.GetName()) || slices.ContainsFunc(Person(token), func(own string) bool {
		return among(call.GetPeople(), own) || among(call.GetRequestedBy(), own)
	})
}
