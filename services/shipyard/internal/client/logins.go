package client

import (
	"net/url"
	"path/filepath"
)

// LoginFile holds the token that shipyard login got from the server at an address. It goes to no other.
func LoginFile(home, address string) string {
	return filepath.Join(home, "logins", url.QueryEscape(address))
}

// Login is the token in that file, or "".
func Login(home, address string) string {
	if home == "" {
		return ""
	}
	return readLine(LoginFile(home, address))
}
