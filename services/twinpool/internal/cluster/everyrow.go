package cluster

import (
	_ "embed"
	"strings"
)

//go:embed everyrow.sql
var everyRowSQL string

// seeEveryRow lifts row-level security for the keeper's sessions. The name is ours, and needs no escaping.
func seeEveryRow(keeper string) string { return strings.ReplaceAll(everyRowSQL, ":keeper", keeper) }
