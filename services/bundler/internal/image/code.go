package image

import (
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
)

// AddCode gives the plan the code of the apps that its bundle starts, or says why they could not run in it.
func (p *Plan) AddCode(files []*bundlerv1.CodeFile) error {
	if p.bundle == nil {
		return nil
	}
	switch apps := p.bundle.LiveApps(); {
	case len(apps) == 0:
	case len(files) == 0:
		return fmt.Errorf("the image needs the code of app %s, which only shipyard image adds; "+
			"build it with that, and start it with docker run", apps[0].Name)
	case p.cfg.Base == "":
		return fmt.Errorf("app %s runs %s, and the usual image has no other program than Shipyard; "+
			"set SHIPYARD_IMAGE_BASE to an image that has its runtime and its packages", apps[0].Name, apps[0].Command[0])
	}
	p.code = codedigest.Files{}
	for _, file := range files {
		p.code[file.GetPath()] = codedigest.Content{Bytes: file.GetContent(), Executable: file.GetExecutable()}
	}
	return p.bundle.CheckCode(p.code)
}
