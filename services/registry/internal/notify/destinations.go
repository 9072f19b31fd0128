package notify

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/infra/loopback"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
)

const (
	slack = "slack"
	// shortestKey is the least that Standard Webhooks allows, in bytes.
	shortestKey = 24
)

var destinationName = lazy.Regexp(`^[\w-]{1,40}$`)

// Config has the operator's settings. Nothing in a project or a request can add to them.
type Config struct {
	// PublicURL starts every link.
	PublicURL    string
	Destinations []Destination
}

// A Destination is an address, and what is sent there. An empty filter lets everything through.
type Destination struct {
	Name, URL, Format, Secret string
	Events                    []string
	Project, Team             string

	key []byte
}

func (d Destination) wants(n notice) bool {
	return (len(d.Events) == 0 || slices.Contains(d.Events, n.kind)) &&
		cmp.Or(d.Project, n.Project) == n.Project && cmp.Or(d.Team, n.Team) == n.Team
}

// ParseConfig reads the value of SHIPYARD_NOTIFY. Its errors quote no address and no secret.
func ParseConfig(text, publicURL string) (Config, error) {
	cfg := Config{PublicURL: strings.TrimRight(strings.TrimSpace(publicURL), "/")}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&cfg.Destinations); err != nil && !errors.Is(err, io.EOF) {
		return cfg, errors.New("SHIPYARD_NOTIFY must be a YAML list, whose entries have only the fields " +
			"name, url, format, secret, events (a list), project and team")
	}
	var problems []error
	if more := new(any); decoder.Decode(more) == nil && *more != nil {
		problems = append(problems, errors.New("SHIPYARD_NOTIFY must be one YAML list; take out the --- between its entries"))
	}
	if public, err := url.Parse(cfg.PublicURL); len(cfg.Destinations) > 0 && (err != nil || public.Host == "") {
		problems = append(problems, errors.New("notifications need SHIPYARD_PUBLIC_URL, which starts their links"))
	}
	for i := range cfg.Destinations {
		if err := cfg.Destinations[i].complete(cfg.Destinations[:i]); err != nil {
			problems = append(problems, fmt.Errorf("SHIPYARD_NOTIFY, entry %d: %w", i+1, err))
		}
	}
	return cfg, errors.Join(problems...)
}

func (d *Destination) complete(earlier []Destination) (err error) {
	d.key, err = base64.StdEncoding.DecodeString(strings.TrimPrefix(d.Secret, "whsec_"))
	switch {
	case !destinationName().MatchString(d.Name):
		return errors.New("it needs a name of up to 40 letters, digits, _ and -")
	case slices.ContainsFunc(earlier, func(other Destination) bool { return other.Name == d.Name }):
		return fmt.Errorf("an earlier entry has the name %s", d.Name)
	case !loopback.Private(d.URL):
		return errors.New("url must be an https address, or an http one on loopback")
	case !slices.Contains([]string{"", "webhook", slack}, d.Format):
		return errors.New("format must be webhook or slack")
	case (d.Format != slack || d.Secret != "") && (err != nil || len(d.key) < shortestKey):
		return fmt.Errorf("secret must be whsec_ and then %d or more random bytes in base64", shortestKey)
	}
	for _, kind := range d.Events {
		if !slices.Contains(kinds, kind) {
			return fmt.Errorf("unknown event %q%s", kind, suggest.Hint(kind, kinds))
		}
	}
	return nil
}
