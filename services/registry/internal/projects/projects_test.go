package projects_test

import (
	"errors"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	rt "github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
)

const tellerFile, inFolder = "agents/teller/agent.yaml", "name: teller\nteam: red\n"

func read(t *testing.T, w *rt.World) *registryv1.GetAgentFileResponse {
	t.Helper()
	file, err := w.Projects.GetAgentFile(rt.As(t, "red"), &registryv1.GetAgentFileRequest{Name: rt.Teller})
	rt.Must(t, err)
	return file
}

func save(t *testing.T, w *rt.World, team, digest, text string) error {
	request := &registryv1.PutAgentFileRequest{Name: rt.Teller, Path: "agent.yaml", Digest: digest, Content: text}
	_, err := w.Projects.PutAgentFile(rt.As(t, team), request)
	return err
}

func TestASaveNeverReplacesTextThatItsAuthorHasNotSeen(t *testing.T) {
	w := rt.New(t)
	w.PushTeller()
	seen := read(t, w).GetDigest()
	rt.Must(t, save(t, w, "red", seen, inFolder+"goal: first\n"))
	rt.WantCode(t, save(t, w, "red", seen, inFolder+"goal: second\n"), codes.Aborted)
	rt.Must(t, save(t, w, "red", read(t, w).GetDigest(), inFolder+"goal: broken\n"))
	if got := read(t, w).GetContent(); got != inFolder+"goal: first\n" {
		t.Errorf("after a stale save and an invalid one, the file is %q", got)
	}
}

func TestAnAgentThatChangedOnBothSidesIsNotGatedUntilSomeoneChooses(t *testing.T) {
	w := rt.New(t)
	w.PushTeller()
	gate := func() error {
		_, err := w.Projects.CompleteOwn(rt.As(t, "red"), &gatev1.GateRequest{Name: rt.Teller})
		return err
	}
	rt.Must(t, errors.Join(save(t, w, "red", read(t, w).GetDigest(), inFolder+"goal: server\n"), gate()))
	w.Push(tellerFile, inFolder+"goal: folder\n")
	rt.WantCode(t, gate(), codes.FailedPrecondition)
	rt.Must(t, errors.Join(save(t, w, "red", read(t, w).GetDigest(), inFolder+"goal: both\n"), gate()))
}

func TestATeamNeitherSeesNorTakesAnothersAgent(t *testing.T) {
	w, blue := rt.New(t), rt.As(t, "blue")
	w.PushTeller()
	visible, err := w.Projects.GetLibrary(blue, &registryv1.GetLibraryRequest{})
	rt.Must(t, err)
	if targets := visible.GetLibrary().GetTargets(); len(targets) != 1 || targets[0].GetName() != "clerk" {
		t.Errorf("team blue sees %v", targets)
	}
	digest := read(t, w).GetDigest()
	rt.WantCode(t, save(t, w, "blue", digest, "name: teller\nteam: blue\n"), codes.PermissionDenied)
	rt.WantCode(t, save(t, w, "red", digest, "name: teller\nteam: blue\n"), codes.PermissionDenied)
	_, err = w.Projects.CompleteOwn(blue, &gatev1.GateRequest{Name: rt.Teller})
	rt.WantCode(t, err, codes.PermissionDenied)

	problems := []*gatev1.Problem{{Message: "a secret", Location: &gatev1.Location{Path: tellerFile}}}
	rt.Must(t, w.Projects.HideOthersProblems(blue, rt.Project, problems))
	if text := problems[0].String(); strings.Contains(text, "secret") || strings.Contains(text, rt.Teller) {
		t.Errorf("team blue is shown %s", text)
	}
}

func TestNothingComesInWithAnItem(t *testing.T) {
	for text, want := range map[string]codes.Code{
		"name: refund\n":                  codes.OK,
		"\uFEFFname: refund\r\n":          codes.OK,
		"name: other\n":                   codes.InvalidArgument,
		"name: refund\n---\nname: more\n": codes.InvalidArgument,
		"- name: refund\n":                codes.InvalidArgument,
		"":                                codes.InvalidArgument,
	} {
		if _, err := projects.NewItem(rt.Project, projects.ToolItem, "refund", text); status.Code(err) != want {
			t.Errorf("%q gives %v, want %v", text, err, want)
		}
	}
}
