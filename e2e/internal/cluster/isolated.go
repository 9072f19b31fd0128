package cluster

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Isolated says that the test runs as root in network and mount namespaces of its own, as .ci/isolated starts it.
// Only then can a cluster's network be cut and its disks be filled.
var Isolated = os.Getenv("SHIPYARD_TEST_ISOLATED") != "" && onlyLoopback()

func onlyLoopback() bool {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return false
		}
	}
	return err == nil
}

// The ids of groups and of nftables' tables come from here, so that two clusters do not share one.
var ids atomic.Uint32

func (c *Cluster) run(command ...string) string {
	output, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		c.t.Errorf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

// filter adds a rule at one of the kernel's hooks, in a table of its own.
func (c *Cluster) filter(hook, rule string) (table string) {
	table = fmt.Sprint("table ip shipyard", ids.Add(1))
	c.run("nft", fmt.Sprintf("%s { chain packets { type filter hook %s priority 0; %s; }; }", table, hook, rule))
	return table
}

// markConnections gives a process a group of its own. The group's packets set one bit of their connection's mark,
// so the mark names both ends.
func (c *Cluster) markConnections(p *Process) {
	if c.marked == 32 {
		c.t.Fatal("a connection's mark has room for 32 processes")
	}
	group, command := 40000+ids.Add(1), p.command
	p.mark = 1 << c.marked
	c.marked++
	p.command = func() *exec.Cmd {
		cmd := command()
		if cmd.SysProcAttr == nil {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{}}
		}
		cmd.SysProcAttr.Credential.Gid = group
		return cmd
	}
	table := c.filter("output", fmt.Sprintf("meta skgid %d ct mark set ct mark or %d", group, p.mark))
	c.t.Cleanup(func() { c.run("nft", "delete "+table) })
}

// Partition drops every packet of one process, or those between two, for a while. Nobody is told.
// It reports whether there was a packet to drop.
func (c *Cluster) Partition(lasts time.Duration, ends ...*Process) bool {
	var mark uint32
	for _, p := range ends {
		mark |= p.mark
	}
	table := c.filter("input", fmt.Sprintf("ct mark and %d == %[1]d counter drop", mark))
	defer c.run("nft", "delete "+table)
	time.Sleep(lasts)
	return !strings.Contains(c.run("nft", "list "+table), "packets 0 ")
}

// A Disk is a folder, and a small file system of its own if the cluster is Isolated.
type Disk string

func (c *Cluster) disk(dir string) Disk {
	c.check(os.MkdirAll(dir, 0o700))
	if Isolated {
		c.run("mount", "-t", "tmpfs", "-o", "size=1g,mode=700", "disk", dir)
		c.t.Cleanup(func() { c.run("umount", "--lazy", dir) })
	}
	return Disk(dir)
}

// Fill takes all the room on a disk for a while, and whatever is freed meanwhile.
func (c *Cluster) Fill(disk Disk, lasts time.Duration) {
	filler, err := os.Create(filepath.Join(string(disk), "filler"))
	if err != nil {
		c.t.Error(err)
		return
	}
	defer os.Remove(filler.Name())
	defer filler.Close()
	block := make([]byte, 1<<20)
	fill := func() {
		for err := error(nil); err == nil; {
			_, err = filler.Write(block)
		}
	}
	fill()
	for end := time.Now().Add(lasts); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		fill()
	}
}
