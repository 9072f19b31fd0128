package stack

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/services/modelrouter"
)

// MostConcurrency keeps the twins' sessions under the local Postgres's limit.
const MostConcurrency = 128

// Config holds the settings of every service.
type Config struct {
	Home string
	// Concurrency is how many attempts are played at once.
	Concurrency     int
	TwinDiskBytes   int64
	AllowExtensions []string
	Router          modelrouter.Config
	// Progress is told about slow steps of starting.
	Progress func(string)
}

// ConfigFromEnv reads the variables that docs/commands.md lists, and reports every bad one.
func ConfigFromEnv() (Config, error) {
	var problems []error
	number := func(name string, otherwise, most int) int {
		text := os.Getenv(name)
		if text == "" {
			return otherwise
		}
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > most {
			problems = append(problems, fmt.Errorf("%s must be a number from 1 to %d, not %q", name, most, text))
		}
		return n
	}
	cfg := Config{
		Concurrency:     number("SHIPYARD_GATE_CONCURRENCY", 16, MostConcurrency),
		TwinDiskBytes:   int64(number("SHIPYARD_TWIN_DISK_MB", 8192, 1<<30)) << 20,
		AllowExtensions: List(os.Getenv("SHIPYARD_ALLOW_EXTENSIONS")),
	}
	var homeErr, routerErr error
	cfg.Home, homeErr = home()
	cfg.Router, routerErr = modelrouter.ConfigFromEnv(os.Getenv)
	return cfg, errors.Join(append(problems, homeErr, routerErr)...)
}

// List splits a variable's value at commas.
func List(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
}

func home() (string, error) {
	if home := os.Getenv("SHIPYARD_HOME"); home != "" {
		return filepath.Abs(home)
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("set SHIPYARD_HOME: %w", err)
	}
	return filepath.Join(user, ".shipyard"), nil
}
