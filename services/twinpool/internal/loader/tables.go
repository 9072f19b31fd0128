package loader

import "context"

func (l *loader) loadTables(_ context.Context, files []File) error {
	return &Failure{Path: files[0].Path, Message: "only SQL seeds can be loaded"}
}
