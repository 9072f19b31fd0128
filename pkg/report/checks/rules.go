package checks

import (
	"cmp"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// The checks of a project's rules have these before the rule's name in their labels.
const (
	InvariantPrefix = "Invariant: "
	OwnershipPrefix = "Ownership: "
)

// The rules that database.ownership makes.
const (
	OwnRowsOnly = "A caller changes only their own rows"
	OwnDataOnly = "A caller sees only their own data"
)

// IsOwnershipRule takes a rule's name.
func IsOwnershipRule(name string) bool { return name == OwnRowsOnly || name == OwnDataOnly }

// InvariantName is an invariant's label, or else its SQL on one line.
func InvariantName(invariant *gatev1.Invariant) string {
	return cmp.Or(invariant.GetLabel(), strings.Join(strings.Fields(invariant.GetSql()), " "))
}

// UnlabelledInvariant is the label of the check of an invariant that has none.
const UnlabelledInvariant = InvariantPrefix + "no offending rows"

// RuleName names the invariant or the rule of ownership that a check is of. It is empty for any other check.
func RuleName(check *gatev1.Check) string {
	if check.GetLabel() == UnlabelledInvariant {
		return check.GetSource()
	}
	for _, prefix := range []string{InvariantPrefix, OwnershipPrefix} {
		if name, ok := strings.CutPrefix(check.GetLabel(), prefix); ok {
			return name
		}
	}
	return ""
}
