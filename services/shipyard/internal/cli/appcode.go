package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
)

// codeToShip reads from the project the code of the apps that a bundle starts.
func (a *app) codeToShip(files []*bundlerv1.SourceFile) (codedigest.Files, error) {
	b, err := bundle.FilesOf(files).Open()
	if err != nil {
		return nil, err
	}
	for _, path := range b.CodePaths() {
		if !filepath.IsLocal(path) {
			return nil, fmt.Errorf("the code of a stdio upstream ships with it, so it must be in the project's folder, unlike %s", path)
		}
	}
	code, err := codedigest.Read(a.dir, b.CodePaths())
	if err != nil {
		return nil, fmt.Errorf("the code of a stdio upstream cannot be shipped: %w", err)
	}
	return code, b.CheckCode(code)
}

func writeCode(dir string, code codedigest.Files) (err error) {
	for name, content := range code {
		path := filepath.Join(dir, bundle.CodeFolder, name)
		err = errors.Join(err, writeFile(path, content.Bytes), os.Chmod(path, content.Mode()))
	}
	return err
}

// checkCode verifies the code in a bundle's folder, and tells its apps where that is.
func checkCode(dir string, b *bundle.Bundle) error {
	folder := filepath.Join(dir, bundle.CodeFolder)
	if len(b.LiveApps()) == 0 {
		if _, err := os.Lstat(folder); err == nil {
			return fmt.Errorf("%s is not part of the bundle", bundle.CodeFolder)
		}
		return nil
	}
	code, err := codedigest.Read(folder, append(b.CodePaths(), "."))
	if err != nil {
		return fmt.Errorf("the code in the bundle cannot be read: %w", err)
	}
	for i := range b.Server.Apps {
		b.Server.Apps[i].Dir = folder
	}
	return b.CheckCode(code)
}

// addCode puts the code that an image needs in the request for it.
func (a *app) addCode(ctx context.Context, api apiclient.API, request *registryv1.BuildImageRequest) error {
	if request.GetRuntime() || namesServer() { // A server gates no app.
		return nil
	}
	response, err := api.GetBundle(ctx, &registryv1.GetBundleRequest{GateId: request.GetGateId()})
	if err != nil {
		return err
	}
	code, err := a.codeToShip(response.GetFiles())
	for name, content := range code {
		request.Code = append(request.Code, &bundlerv1.CodeFile{Path: name, Content: content.Bytes, Executable: content.Executable})
	}
	return err
}
