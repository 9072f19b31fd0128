package localpg

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// account is the user that Postgres runs as: our own, unless we are root, which it refuses.
type account struct {
	name     string
	uid, gid uint32
	other    bool // It is not our own.
}

func serverAccount() account {
	if uid := os.Geteuid(); uid != 0 {
		return account{name: "this user", uid: uint32(uid), gid: uint32(os.Getegid())}
	}
	if u, err := user.Lookup("postgres"); err == nil {
		uid, uidErr := strconv.ParseUint(u.Uid, 10, 32)
		gid, gidErr := strconv.ParseUint(u.Gid, 10, 32)
		if uidErr == nil && gidErr == nil && uid != 0 {
			return account{name: u.Username, uid: uint32(uid), gid: uint32(gid), other: true}
		}
	}
	return account{name: "nobody", uid: nobodyID, gid: nobodyID, other: true}
}

// confine makes cmd run as the account, in a process group that Ctrl-C does not reach, and
// without our environment: neither PG* settings nor secrets.
func (a account) confine(cmd *exec.Cmd) {
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC", "PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	if libraries := os.Getenv("LD_LIBRARY_PATH"); libraries != "" {
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+libraries)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if a.other {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: a.uid, Gid: a.gid}
	}
}

// give hands a file that we made over to the account.
func (a account) give(path string) error {
	if !a.other {
		return nil
	}
	return os.Lchown(path, int(a.uid), int(a.gid))
}

// canReach reports whether the account may run or enter path, and every folder above it.
func (a account) canReach(path string) bool {
	if !a.other {
		return true
	}
	path, err := realPath(path)
	if err != nil {
		return false
	}
	for {
		var stat syscall.Stat_t
		if syscall.Stat(path, &stat) != nil {
			return false
		}
		mode := stat.Mode
		switch {
		case stat.Uid == a.uid:
			mode >>= 6
		case stat.Gid == a.gid:
			mode >>= 3
		}
		if mode&1 == 0 {
			return false
		}
		if path == "/" {
			return true
		}
		path = filepath.Dir(path)
	}
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
