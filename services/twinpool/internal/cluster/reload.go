package cluster

import (
	"context"
	"fmt"
	"time"
)

// Files that read the clock are loaded again and again. A reload's name is that of the first load, with
// the last digits replaced by the time.
const timeDigits = 8

// Family is the part of a template's name that its reloads share.
func Family(name string) string { return name[:len(name)-timeDigits] }

// ReloadName names a reload of the template that begins now.
func ReloadName(first string) string {
	return fmt.Sprintf("%s%0*x", Family(first), timeDigits, time.Now().Unix())
}

// LatestLoad names the template's newest reload, or else the template.
func (c *Cluster) LatestLoad(ctx context.Context, first string) (name string, err error) {
	err = c.admin.QueryRow(ctx, "select coalesce(max(name), $2) from shipyard_templates where starts_with(name, $1) and name <> $2", Family(first), first).
		Scan(&name)
	return name, err
}
