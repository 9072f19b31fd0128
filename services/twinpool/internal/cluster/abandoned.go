package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// An Abandoned is a lease that an earlier pool left unsettled.
type Abandoned struct {
	Key   []byte
	Notes [][]byte
	Since time.Time
	// Template and Slot are empty if the twin was given up unchecked.
	Template, Slot string `db:"-"`
	Start          int64  `db:"-"`
}

// Abandoned ends the sessions of earlier pools, and lists the leases that they left, the latest first.
func (c *Cluster) Abandoned(ctx context.Context) ([]Abandoned, error) {
	if _, err := c.admin.Exec(ctx, "delete from shipyard_unchecked where since < now() - interval '14 days'"); err != nil {
		return nil, err
	}
	rows, _ := c.admin.Query(ctx, "select key, notes, since from shipyard_unchecked")
	leases, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Abandoned])
	if err != nil {
		return nil, err
	}
	// A slot that is half made or half dropped has no lease.
	slots, err := c.names(ctx, `select datname from pg_database join shipyard_templates on starts_with(datname, name || $1)
		where datallowconn and datconnlimit <> -2`, slotMark)
	if err != nil {
		return nil, err
	}
	for _, slot := range slots {
		if lease, err := c.leaseOf(ctx, slot); err == nil {
			leases = append(leases, lease)
		} else if !errors.Is(err, pgx.ErrNoRows) {
			return nil, fmt.Errorf("look for a lease in %s: %w", slot, err)
		}
	}
	slices.SortFunc(leases, func(a, b Abandoned) int { return b.Since.Compare(a.Since) })
	return leases, nil
}

func (c *Cluster) leaseOf(ctx context.Context, slot string) (Abandoned, error) {
	lease := Abandoned{Slot: slot}
	lease.Template, _, _ = strings.Cut(slot, slotMark)
	if err := c.disconnect(ctx, slot, ""); err != nil {
		return lease, err
	}
	conn, err := c.connect(ctx, c.base.User, slot)
	if err != nil {
		return lease, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, "select key, notes, since, start from shipyard.hold where key is not null").
		Scan(&lease.Key, &lease.Notes, &lease.Since, &lease.Start)
	if fault := pgtext.QueryFault(err); fault != nil && fault.Code == undefinedTable {
		err = pgx.ErrNoRows // Its template is of another format, which no lease can name.
	}
	return lease, err
}

const undefinedTable = "42P01"

// MarkUnchecked remembers that a key's abandoned twin is given up before anyone checked it.
func (c *Cluster) MarkUnchecked(ctx context.Context, key string, notes [][]byte) error {
	_, err := c.admin.Exec(ctx, `insert into shipyard_unchecked values ($1, $2)
		on conflict (key) do update set notes = excluded.notes, since = now()`, pgx.QueryExecModeDescribeExec, []byte(key), notes)
	return err
}

// ForgetUnchecked says that a holder of the key has been told so.
func (c *Cluster) ForgetUnchecked(ctx context.Context, key string) error {
	_, err := c.admin.Exec(ctx, "delete from shipyard_unchecked where key = $1", []byte(key))
	return err
}
