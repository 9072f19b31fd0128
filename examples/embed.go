// Package examples holds the projects that "shipyard init" and "shipyard demo" start from.
package examples

import (
	"embed"
	"io/fs"
)

//go:embed all:credit-union
var files embed.FS

// CreditUnion is the default template, rooted at the folder of its shipyard.yaml.
var CreditUnion = project("credit-union")

func project(name string) fs.FS {
	root, err := fs.Sub(files, name)
	if err != nil {
		panic(err) // Only a malformed name fails.
	}
	return root
}
