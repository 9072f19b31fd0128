package scope

import (
	"cmp"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// CallerOf decides who a run is for.
func CallerOf(token *registryv1.Token, claimed string) (string, error) {
	caller, err := ParseCaller(claimed)
	switch {
	case err != nil:
		return "", err
	case caller == "{}" || caller == token.GetCallerJson():
		return cmp.Or(token.GetCallerJson(), caller), nil
	case !token.GetSpeaksForCallers():
		return "", status.Errorf(codes.PermissionDenied, "token %q may not say who the caller is", token.GetName())
	}
	return caller, nil
}

const largestCaller = 8 << 10

// ParseCaller spells equal callers alike.
func ParseCaller(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "{}", nil
	}
	if len(text) <= largestCaller {
		if caller := exact.Object(text); caller != nil {
			return exact.Canonical(caller), nil
		}
	}
	return "", status.Errorf(codes.InvalidArgument, "a caller is a JSON object of up to %d KiB", largestCaller>>10)
}

// CallerText spells a stored caller as ParseCaller does.
func CallerText(stored []byte) string { return exact.Canonical(exact.Object(string(stored))) }
