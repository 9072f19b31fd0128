package registrytest

import (
	"bytes"
	"context"
	"errors"
	"path"
	"strings"

	"go.yaml.in/yaml/v4"
	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// A bundler reads only the names and teams of agents, servers and tools. A file that says "broken" has a problem.
type bundler struct {
	bundlerv1.BundlerServiceClient
	files *blobs.Store
}

func (b bundler) Describe(
	ctx context.Context,
	request *bundlerv1.DescribeRequest,
	_ ...grpc.CallOption,
) (*bundlerv1.DescribeResponse, error) {
	source, library := &bundlerv1.Source{}, &bundlerv1.Library{Project: Project}
	err := b.files.GetMessage(ctx, request.GetSourceDigest(), source)
	for _, file := range source.GetFiles() {
		var item struct{ Name, Team string }
		err = errors.Join(err, yaml.Unmarshal(file.GetContent(), &item))
		switch folder, _, _ := strings.Cut(file.GetPath(), "/"); {
		case folder == "tools":
			library.Tools = append(library.Tools, &bundlerv1.LibraryItem{Name: item.Name})
		case folder == "servers", path.Base(file.GetPath()) == "agent.yaml":
			target := &bundlerv1.LibraryTarget{Name: item.Name, Team: item.Team, Server: folder == "servers"}
			library.Targets = append(library.Targets, target)
		}
	}
	return &bundlerv1.DescribeResponse{Library: library}, err
}

func (b bundler) Check(
	ctx context.Context,
	request *bundlerv1.CheckRequest,
	_ ...grpc.CallOption,
) (*bundlerv1.CheckResponse, error) {
	source, response := &bundlerv1.Source{}, &bundlerv1.CheckResponse{}
	err := b.files.GetMessage(ctx, request.GetRequest().GetSourceDigest(), source)
	for _, file := range source.GetFiles() {
		if bytes.Contains(file.GetContent(), []byte("broken")) {
			problem := &gatev1.Problem{Message: "it is broken", Location: &gatev1.Location{Path: file.GetPath()}}
			response.Problems = append(response.Problems, problem)
		}
	}
	return response, err
}
