//go:build !linux && !darwin

package localpg

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
)

var errPlatform = errors.New("a private PostgreSQL needs Linux or macOS: set DATABASE_URL to a PostgreSQL 15 or later")

const canPass = false

// checkPlatform ends Start before anything else in this file is called.
func checkPlatform() error { return errPlatform }

func tryLock(string) (*os.File, error)   { return nil, errPlatform }
func startAs(*exec.Cmd, account) error   { return errPlatform }
func writeRunnable(string, []byte) error { return errPlatform }
func unlock(f *os.File)                  { f.Close() }
func fileOwner(fs.FileInfo) uint32       { return 0 }
func commandLine(int) []byte             { return nil }
