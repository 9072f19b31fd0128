package bundle

import "github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"

// FilesOf reads the files of a message.
func FilesOf(list []*bundlerv1.SourceFile) Files {
	files := Files{}
	for _, file := range list {
		files[file.GetPath()] = file.GetContent()
	}
	return files
}
