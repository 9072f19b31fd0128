package loader

import (
	"path"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

// bySqitchPlan lists the deploy scripts in the plan's order. A change that is reworked later has the
// script that was set aside under one of the tags that follow it.
func bySqitchPlan(plan File, files []File) (scripts []File, err error) {
	var steps []string
	if err := eachLine(plan, func(line string) {
		if words := strings.Fields(line); len(words) > 0 && !strings.ContainsAny(words[0][:1], "%#") {
			steps = append(steps, strings.TrimPrefix(words[0], "+"))
		}
	}); err != nil {
		return nil, source.InFile(plan.Path, err)
	}
	byPath := map[string]File{}
	for _, file := range files {
		byPath[file.Path] = file
	}
	deploy := path.Join(path.Dir(plan.Path), "deploy") + "/"
	for i, change := range steps {
		if change[0] == '@' {
			continue
		}
		script, found := byPath[deploy+change+".sql"]
		if again := slices.Index(steps[i+1:], change); again >= 0 {
			found = false
			for _, tag := range steps[i+1:][:again] {
				if earlier, ok := byPath[deploy+change+tag+".sql"]; ok && tag[0] == '@' {
					script, found = earlier, true
				}
			}
		}
		if !found {
			return nil, &Failure{Path: plan.Path, Message: "the change " + change + " has no script in " + deploy}
		}
		scripts = append(scripts, script)
	}
	return scripts, nil
}
