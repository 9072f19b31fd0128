package cli

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// addCompletions goes by each command's usage line. It reads only the names of files, and calls no server.
func (a *app) addCompletions(root *cobra.Command) {
	_ = root.MarkPersistentFlagDirname("directory") // The flag exists.
	for _, cmd := range root.Commands() {
		switch _, rest, _ := strings.Cut(cmd.Use, " "); {
		case strings.HasPrefix(strings.TrimPrefix(rest, "["), "NAME"):
			cmd.ValidArgsFunction = a.completeName
		case strings.HasPrefix(strings.TrimPrefix(rest, "["), "DIR"):
			cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		}
	}
}

func (a *app) completeName(
	_ *cobra.Command,
	args []string,
	typed string,
) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	folder, plain := os.DirFS(a.path(".")), regexp.MustCompile(`^[\w.-]+$`)
	agents, _ := fs.Glob(folder, "agents/*/agent.y*ml") // Only a malformed pattern fails.
	for _, file := range agents {
		names = append(names, path.Base(path.Dir(file)))
	}
	servers, _ := fs.Glob(folder, "servers/*.y*ml")
	for _, file := range servers {
		names = append(names, strings.TrimSuffix(path.Base(file), path.Ext(file)))
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return len(args) > 0 || !strings.HasPrefix(name, typed) || !plain.MatchString(name)
	}), cobra.ShellCompDirectiveNoFileComp
}
