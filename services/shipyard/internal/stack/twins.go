package stack

import "github.com/shipyard-dev/shipyard/pkg/postgres/twins"

// Twins lets a local command lease a twin of its own.
func (s *Stack) Twins() *twins.Client { return s.twins }
