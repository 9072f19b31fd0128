package faults

import (
	"syscall"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/cluster"
)

func (r *round) partition(lasts time.Duration, ends ...*cluster.Process) {
	if r.Partition(lasts, ends...) {
		r.partitions.Add(1)
	}
}

// machineFaults cut the network and fill disks, which only an isolated cluster allows.
func machineFaults() []fault {
	faults := []fault{
		{"cut off a NATS server", func(r *round, which int, lasts time.Duration) {
			r.atLeader(which, func(n *cluster.NATS) { r.partition(lasts, n.Process) })
		}},
		// A NATS server whose disk was full stores nothing more until it is restarted.
		{"fill a NATS server's disk", func(r *round, which int, lasts time.Duration) {
			r.atLeader(which, func(n *cluster.NATS) {
				r.Fill(n.Disk, lasts/2)
				outage(n.Process, syscall.SIGKILL, 0)
			})
		}},
	}
	for _, service := range cluster.Services {
		faults = append(faults, fault{"cut off " + service, func(r *round, which int, lasts time.Duration) {
			if service == "front" {
				lasts /= 4 // The clients know of only one.
			}
			r.partition(lasts, r.victim(service, which).Process)
		}})
	}
	// Each of these goes on hearing from everyone else, and so does not look dead.
	for _, pair := range [][2]string{
		{"registry", "platform"}, {"twin-pool", "twins"}, {"gate-worker", "twins"}, {"runner", "live"},
	} {
		service, database := pair[0], pair[1]
		faults = append(
			faults,
			fault{"part " + service + " from Postgres " + database, func(r *round, which int, lasts time.Duration) {
				r.partition(lasts, r.victim(service, which).Process, r.postgres(database).Process)
				r.mended(database)
			}},
		)
	}
	faults = append(faults, fault{"part runner from registry", func(r *round, which int, lasts time.Duration) {
		r.partition(lasts, r.victim("runner", which).Process, r.victim("registry", 0).Process)
	}})
	for _, database := range databases {
		faults = append(faults, fault{"fill the disk of Postgres " + database, func(r *round, _ int, lasts time.Duration) {
			r.Fill(r.postgres(database).Disk, lasts/2)
			r.mended(database)
		}})
	}
	return faults
}
