package localpg

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Running returns the URL of a named cluster that another process serves, or "" if none does.
func Running(cfg Config) (string, error) {
	c := &cluster{dir: filepath.Join(cfg.Home, "postgres", cfg.Name)}
	var err error
	if c.handle, err = tryLock(c.dir); err != nil {
		return "", err
	}
	if c.handle != nil {
		return "", c.release()
	}
	const socketsLine = 4
	status, err := os.ReadFile(c.path(pidFile))
	password, passwordErr := os.ReadFile(c.path(passwordFile))
	if lines := strings.Split(string(status), "\n"); err == nil && passwordErr == nil && len(lines) > socketsLine {
		return connectionURL(lines[socketsLine], string(password)), nil
	}
	return "", errors.New("its server is starting or stopping")
}
