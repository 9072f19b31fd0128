// Shipyard crash-tests AI agents on twins of a Postgres database.
package main

import (
	"os"

	"github.com/shipyard-dev/shipyard/services/shipyard/internal/cli"
	_ "github.com/shipyard-dev/shipyard/services/shipyard/internal/heap"
)

func main() { os.Exit(cli.Main()) }
