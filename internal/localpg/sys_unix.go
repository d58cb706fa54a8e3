//go:build linux || darwin

package localpg

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

func checkPlatform() error { return nil }

// tryLock locks a file, or returns errLocked. The lock lasts until unlock, or until every process that has
// the returned descriptor closes it.
func tryLock(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		f.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errLocked
		}
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return f, nil
}

// unlock does more than close, since a child between fork and exec has a copy of the descriptor.
func unlock(f *os.File) {
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
	f.Close()
}

// writeRunnable holds the fork lock, since a program can't be run while another child has it open for writing.
func writeRunnable(path string, content []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return errors.Join(os.WriteFile(path, content, 0o700), os.Chmod(path, 0o755))
}

func fileOwner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

// detached runs a program as a, in a process group of its own, where a terminal's Ctrl-C does not reach.
func detached(a account) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setpgid: true}
	if a.borrowed {
		// With no Groups, the supplementary ones are dropped.
		attr.Credential = &syscall.Credential{Uid: a.uid, Gid: a.gid}
	}
	return attr
}
