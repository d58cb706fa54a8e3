package localpg

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// mirrored are the patterns of what a server needs, from the directory above its programs. That may be a home
// directory, so they name no more. An installation has its shared files in share/postgresql or in share.
var mirrored = []string{
	"bin/postgres", "bin/initdb", "bin/pg_basebackup",
	"lib/*.so*", "lib/postgresql", "share/postgresql",
	"share/postgres.bki", "share/*.sql", "share/*.conf.sample", "share/sql_features.txt",
	"share/extension", "share/tsearch_data", "share/timezone", "share/timezonesets", "share/zoneinfo",
}

// mirror is a directory with PostgreSQL's programs, for a borrowed user who can't reach the installed ones, as under /root.
// An inherited descriptor won't do for those, because the programs and their libraries find each other by their real paths.
type mirror struct {
	// root stands for / in it, and prefix is the directory above the programs.
	root, prefix string
	// conda is set for a conda environment, whose programs have the prefix written into them.
	conda bool
}

// reachable reports whether any user may run the program at path.
func reachable(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o001 == 0 {
			return false
		}
	}
	return true
}

// mirrorRoot depends on the state directory alone, so that a start removes what a killed one left.
// Only root may create entries in /var/lib, and no cleaner empties it. In a temporary directory, another user
// could put programs of their own at the path once a cleaner had removed the mirror.
func (d stateDir) mirrorRoot() string {
	sum := sha256.Sum256([]byte(d))
	return fmt.Sprintf("/var/lib/sluice-postgres-%x", sum[:8])
}

// newMirror puts the programs of binDir under root, in place of what is there.
func newMirror(root, binDir string) (*mirror, error) {
	if err := errors.Join(os.RemoveAll(root), os.Mkdir(root, 0o700)); err != nil {
		return nil, err
	}
	_, notConda := os.Stat(filepath.Join(binDir, "../conda-meta"))
	m := &mirror{root, filepath.Dir(binDir), notConda == nil}
	patterns := mirrored
	// Debian's shared files are three levels up. In any other layout that directory is no part of the installation, and may be anyone's.
	if strings.HasSuffix(filepath.Dir(m.prefix), "/lib/postgresql") {
		patterns = slices.Concat(mirrored, []string{"../../../share/postgresql"})
	}
	for _, pattern := range patterns {
		dir := filepath.Join(m.prefix, filepath.Dir(pattern))
		if filepath.Dir(pattern) == "bin" {
			dir = binDir
		}
		names, _ := fs.Glob(os.DirFS(dir), filepath.Base(pattern)) // Only a malformed pattern fails.
		for _, name := range names {
			if err := filepath.WalkDir(filepath.Join(dir, name), m.add); err != nil {
				return nil, errors.Join(err, m.remove())
			}
		}
	}
	// The umask may have closed them.
	return m, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o755)
	})
}

func (m *mirror) path(original string) string { return filepath.Join(m.root, original) }

func (m *mirror) remove() error { return os.RemoveAll(m.root) }

// add is an fs.WalkDirFunc. It makes a hard link where it can, which takes no space.
func (m *mirror) add(path string, entry fs.DirEntry, err error) error {
	if err != nil || entry.IsDir() {
		return err
	}
	info, err := entry.Info()
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(m.path(path)), 0o700)); err != nil {
		return err
	}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := os.Readlink(path)
		if err != nil {
			return err
		}
		return os.Symlink(target, m.path(path))
	}
	relocated := m.conda && slices.Contains([]string{"postgres", "initdb"}, entry.Name())
	if !relocated && linkable(info) {
		// A link fails across file systems, and a copy then takes its place.
		if err := os.Link(path, m.path(path)); err == nil {
			return nil
		}
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if relocated {
		content = m.relocate(content)
	}
	return writeRunnable(m.path(path), content)
}

// linkable reports whether all may use a file and only we may change it. A link opens the original, which the closed
// directory was guarding and which root runs to learn its version, to whoever its owner and mode allow.
func linkable(info fs.FileInfo) bool {
	return fileOwner(info) == uint32(os.Geteuid()) && slices.Contains([]fs.FileMode{0o444, 0o555, 0o644, 0o755}, info.Mode())
}

// relocate puts root before each path in a program, as conda does with the prefix when it installs one.
// Conda leaves zeros after each path, which give the room.
func (m *mirror) relocate(program []byte) []byte {
	paths := regexp.MustCompile(regexp.QuoteMeta(m.prefix) + `/[^\x00]*\x00+`)
	return paths.ReplaceAllFunc(program, func(path []byte) []byte {
		if !bytes.HasSuffix(path, make([]byte, len(m.root)+1)) {
			return path
		}
		return slices.Concat([]byte(m.root), path)[:len(path)]
	})
}
