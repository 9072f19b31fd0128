package runner

import (
	"fmt"
	"os"
	"path"
	"strings"
)

// Grants says which of the server's variables each project may read. Both sides are globs.
type Grants [][2]string

// ParseGrants reads entries of the form PROJECT=VAR,VAR, separated by semicolons or spaces.
func ParseGrants(text string) (Grants, error) {
	var grants Grants
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' || r == ' ' || r == '\n' }) {
		project, names, _ := strings.Cut(entry, "=")
		for name := range strings.SplitSeq(names, ",") {
			_, projectErr := path.Match(project, "")
			if _, err := path.Match(name, ""); err != nil || projectErr != nil || project == "" || name == "" {
				return nil, fmt.Errorf("a grant is PROJECT=VAR,VAR, unlike %q", entry)
			}
			grants = append(grants, [2]string{project, name})
		}
	}
	return grants, nil
}

// OwnEnvironment grants a command's whole environment to the project that it is run in.
func OwnEnvironment() Grants {
	grants := Grants{{"*", "*"}, {"*", approverVariable}, {"*", issuerVariable}}
	for _, name := range containerSettings {
		grants = append(grants, [2]string{"*", name})
	}
	return grants
}

// Lookup returns "" for a variable that is not granted. No glob grants one of Shipyard's own.
func (g Grants) Lookup(project, name string) string {
	for _, grant := range g {
		toProject, _ := path.Match(grant[0], project)
		ofName, _ := path.Match(grant[1], name)
		if toProject && ofName && (grant[1] == name || !strings.HasPrefix(name, "SHIPYARD_")) {
			return os.Getenv(name)
		}
	}
	return ""
}
