package app

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

const shortestSecret = 4

var (
	reference = lazy.Regexp(`\$\{\w+\}`)
	notInName = lazy.Regexp(`\W`)
)

// Variables are a program's environment.
type Variables map[string]string

// With adds an env list. A name alone is inherited from this process, unless it is set already.
func (v Variables) With(env []string) Variables {
	all := Variables{}
	maps.Copy(all, v)
	for _, entry := range env {
		name, value, given := strings.Cut(entry, "=")
		if _, set := all[name]; given {
			all[name] = all.Expand(value)[0]
		} else if value, ok := os.LookupEnv(name); ok && !set {
			all[name] = value
		}
	}
	return all
}

// Expand fills in each ${NAME} that is set. Any other stays, since it may be a shell's.
func (v Variables) Expand(texts ...string) []string {
	expanded := make([]string, len(texts))
	for i, text := range texts {
		expanded[i] = reference().ReplaceAllStringFunc(text, func(written string) string {
			if value, ok := v[written[2:len(written)-1]]; ok {
				return value
			}
			return written
		})
	}
	return expanded
}

// List spells them as a process takes them.
func (v Variables) List() (list []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		list = append(list, name+"="+v[name])
	}
	return list
}

// Inherited has the values that an env list takes from this process. Any of them may be a secret.
func Inherited(env []string) outbound.Secrets {
	values := outbound.Secrets{}
	for _, name := range env {
		if value := os.Getenv(name); value != "" {
			values[name] = value
		}
	}
	return values
}

// Conceal keeps the values that an env list inherits out of output that a report will quote.
func Conceal(output string, env []string) string {
	longestFirst := func(a, b string) int { return len(os.Getenv(b)) - len(os.Getenv(a)) }
	for _, name := range slices.SortedFunc(slices.Values(env), longestFirst) {
		if value := os.Getenv(name); len(value) >= shortestSecret {
			output = strings.ReplaceAll(output, value, "${"+name+"}")
		}
	}
	return output
}

// environmentOf is an app's env list, with what nearly every program needs.
func environmentOf(spec *bundle.App) []string { return append([]string{"PATH", "HOME"}, spec.Env...) }

// PathsOf lists what the apps may need from the machine's temporary folders.
func PathsOf(dir string, apps []bundle.App) (paths []string) {
	for _, spec := range apps {
		words := slices.Concat(spec.Command, spec.Reset, spec.Code)
		for _, value := range (Variables{}).With(environmentOf(&spec)) {
			words = append(words, filepath.SplitList(value)...)
		}
		for _, word := range words {
			if !filepath.IsAbs(word) {
				word = filepath.Join(dir, word)
			}
			paths = append(paths, word)
		}
	}
	return paths
}

// provided has the variables that lead to the twin, the proxy and each app.
func (i *Instance) provided(certificate string) Variables {
	database, proxy := i.Relay.URL, "http://127.0.0.1:"+strconv.Itoa(i.box.Ports[proxyPort])
	password, _ := database.User.Password()
	v := Variables{
		"DATABASE_URL": database.String(), "PGHOST": database.Hostname(), "PGPORT": database.Port(), "PGSSLMODE": "disable",
		"PGUSER": database.User.Username(), "PGPASSWORD": password, "PGDATABASE": database.Path[1:],
		"NODE_USE_ENV_PROXY": "1", "PYTHONUNBUFFERED": "1",
	}
	for name, value := range map[string]string{"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": "127.0.0.1,localhost"} {
		v[name], v[strings.ToLower(name)] = value, value
	}
	for _, name := range []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"} {
		v[name] = certificate
	}
	for _, p := range i.programs {
		v[strings.ToUpper(notInName().ReplaceAllString(p.spec.Name, "_"))+"_PORT"] = strconv.Itoa(p.port)
	}
	return v
}

// variablesOf is the whole environment of one app.
func (i *Instance) variablesOf(p *Program) Variables {
	return i.Variables.With(append([]string{"PORT=" + strconv.Itoa(p.port)}, environmentOf(p.spec)...))
}
