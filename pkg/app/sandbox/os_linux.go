package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const remedy = "It needs user namespaces: on Ubuntu run sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0, " +
	"and give a container --security-opt seccomp=unconfined --security-opt apparmor=unconfined."

var (
	privileges = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP}
	// Servers keep their sockets in these folders, and may make them at any time.
	emptied = []string{"/run", "/tmp", "/var/tmp", "/dev/shm"}
)

func isolate(helper *exec.Cmd, _ []int) {
	attributes := helper.SysProcAttr
	attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
		unix.CLONE_NEWUTS | unix.CLONE_NEWIPC
	attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}}
	attributes.AmbientCaps = privileges
	// Inside, this list would be the sandbox's own.
	sockets, _ := os.ReadFile("/proc/net/unix")
	helper.Stdin = strings.NewReader(string(sockets))
}

// furnish runs in the helper, before any program does.
func furnish(keep []string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	for _, folder := range emptied {
		if err := empty(folder, keep); err != nil {
			return fmt.Errorf("hide %s: %w", folder, err)
		}
	}
	if err := cmp.Or(hideSockets(), protectDatabases(keep[0])); err != nil {
		return err
	}
	// A container that masks parts of /proc allows neither of these, and programs do without them.
	_ = unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	_ = os.WriteFile("/proc/sys/net/ipv6/conf/lo/disable_ipv6", []byte("1"), 0) // Or trying ::1 first is a stray.
	// With another name, a program that looks its own host up would ask DNS.
	return cmp.Or(raiseLoopback(), unix.Sethostname([]byte("localhost")), dropPrivileges())
}

// empty covers a folder, and puts back those of its own folders that hold a kept path.
func empty(folder string, keep []string) error {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil || folder == keep[0] { // It is not there, or the programs run in it.
		return nil
	}
	kept := map[string]*os.File{}
	for _, path := range withLinks(keep) {
		rest, inside := strings.CutPrefix(path, folder+"/")
		top, _, _ := strings.Cut(rest, "/")
		if top = filepath.Join(folder, top); inside && kept[top] == nil {
			if opened, err := os.OpenFile(top, os.O_RDONLY|unix.O_DIRECTORY, 0); err == nil {
				kept[top] = opened
			}
		}
	}
	err = unix.Mount("tmpfs", folder, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777")
	for top, opened := range kept {
		source := fmt.Sprint("/proc/self/fd/", opened.Fd())
		err = cmp.Or(err, os.Mkdir(top, 0o700), unix.Mount(source, top, "", unix.MS_BIND|unix.MS_REC, ""), opened.Close())
	}
	return err
}

// withLinks adds where each path, and each folder above it, really leads.
func withLinks(paths []string) (all []string) {
	for _, path := range paths {
		for ; path != filepath.Dir(path); path = filepath.Dir(path) {
			resolved, _ := filepath.EvalSymlinks(path)
			all = append(all, path, resolved)
		}
	}
	return all
}

// hideSockets covers each of the machine's Unix sockets that is still in sight.
func hideSockets() error {
	listing, err := io.ReadAll(os.Stdin)
	for line := range strings.Lines(string(listing)) {
		_, path, named := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		if !named {
			continue
		}
		if info, err := os.Stat("/" + path); err == nil && info.Mode().Type() == fs.ModeSocket {
			if err := unix.Mount(os.DevNull, "/"+path, "", unix.MS_BIND, ""); err != nil && !os.IsNotExist(err) {
				return fmt.Errorf("hide the socket /%s: %w", path, err)
			}
		}
	}
	return err
}

// protectDatabases makes the SQLite files near the top of a project read-only. Frameworks fall back on
// one for development, and no network stands in the way of that.
func protectDatabases(dir string) error {
	const deepest = 3
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return nil // What cannot be listed here is no database of the project's.
		}
		if base := entry.Name(); entry.IsDir() && (base[0] == '.' || base == "node_modules" || strings.Count(name, "/") >= deepest) {
			return fs.SkipDir
		}
		if !entry.Type().IsRegular() || !slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, filepath.Ext(name)) {
			return nil
		}
		path := filepath.Join(dir, name)
		if err := unix.Mount(path, path, "", unix.MS_BIND, ""); err != nil {
			return err
		}
		return unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	})
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// dropPrivileges keeps programs from undoing the mounts, even as root.
func dropPrivileges() error {
	for _, privilege := range privileges {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, privilege, 0, 0, 0); err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

// strays adds up the kernel's counts of packets with no route, refused connections and datagrams to no port.
func strays(helper int) (total int64, err error) {
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/snmp", helper))
	lines := strings.Split(string(table), "\n")
	for i := 0; i+1 < len(lines); i += 2 {
		values := strings.Fields(lines[i+1])
		for j, name := range strings.Fields(lines[i]) {
			if name == "OutNoRoutes" || name == "AttemptFails" || name == "NoPorts" {
				count, _ := strconv.ParseInt(values[j], 10, 64)
				total += count
			}
		}
	}
	return total, err
}
