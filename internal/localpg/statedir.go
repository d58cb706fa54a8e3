package localpg

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// stateDir is the absolute path of Dir/postgres, free of symbolic links.
type stateDir string

func (d stateDir) file(name string) string { return filepath.Join(string(d), name) }
func (d stateDir) data() string            { return d.file("data") }
func (d stateDir) passwordFile() string    { return d.file("password") }
func (d stateDir) logFile() string         { return d.file("log") }
func (d stateDir) pidFile() string         { return filepath.Join(d.data(), "postmaster.pid") }

func openStateDir(dir string, a account) (stateDir, error) {
	if dir == "" {
		return "", errors.New("name a directory for PostgreSQL's data")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	_, absent := os.Stat(dir)
	state := filepath.Join(dir, "postgres")
	err = cmp.Or(os.MkdirAll(dir, 0o755), os.MkdirAll(state, a.stateMode()))
	if err == nil && absent != nil {
		err = os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o644)
	}
	if err != nil {
		return "", fmt.Errorf("make a directory for PostgreSQL's data: %w", err)
	}
	state, err = filepath.EvalSymlinks(state)
	return stateDir(state), err
}

// own takes the directory for this process, until the returned file is unlocked.
func (d stateDir) own() (*os.File, error) {
	f, err := tryLock(d.file("owner.lock"))
	switch {
	case errors.Is(err, errLocked):
		return nil, fmt.Errorf("%s is in use by another running Sluice: stop that one, or choose another directory", d)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w: run as the user who made %s, or choose another directory", err, d)
	}
	return f, err
}

// dataMajor returns the major version of the cluster, or anyMajor if there is none yet.
// It refuses a cluster that a does not own, as PostgreSQL would.
func (d stateDir) dataMajor(a account) (int, error) {
	info, err := os.Stat(d.data())
	if errors.Is(err, fs.ErrNotExist) {
		return anyMajor, nil
	} else if err != nil {
		return 0, err
	}
	if uid := fileOwner(info); uid != a.uid {
		return 0, fmt.Errorf("%s belongs to user %d, but PostgreSQL would run as user %d: "+
			"run as the user who made it, or `chown -R %[3]d` it, or choose another directory", d.data(), uid, a.uid)
	}
	text, err := os.ReadFile(filepath.Join(d.data(), "PG_VERSION"))
	major, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || major < oldestMajor {
		return 0, fmt.Errorf("%s is not a data directory of PostgreSQL %d or later: remove it to start empty", d.data(), oldestMajor)
	}
	return major, nil
}

// pidFileLine returns a line of postmaster.pid, counting from 1. It is empty if the file is missing or unfinished.
func (d stateDir) pidFileLine(n int) string {
	text, _ := os.ReadFile(d.pidFile())
	if lines := strings.Split(string(text), "\n"); n <= len(lines) {
		return strings.TrimSpace(lines[n-1])
	}
	return ""
}

func (d stateDir) postmasterReady() bool { return d.pidFileLine(8) == "ready" }
