package localpg

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"strings"
)

// account is the user that PostgreSQL's programs run as.
type account struct {
	uid, gid uint32
	// borrowed is set when we are root, which PostgreSQL refuses to be, and this is another user.
	borrowed bool
	// passKey holds the Linux capability, if any, that lets a borrowed user through root's directories.
	passKey []uintptr
}

func serverAccount() (account, error) {
	if err := checkPlatform(); err != nil {
		return account{}, err
	}
	if os.Geteuid() != 0 {
		return account{uid: uint32(os.Geteuid())}, nil
	}
	u, err := user.Lookup("nobody")
	if err != nil {
		return account{}, fmt.Errorf("PostgreSQL cannot run as root: add a user named nobody, or run as another user: %w", err)
	}
	// The ids are decimal on every supported system, and negative on macOS.
	uid, _ := strconv.ParseInt(u.Uid, 10, 64)
	gid, _ := strconv.ParseInt(u.Gid, 10, 64)
	return account{uid: uint32(uid), gid: uint32(gid), borrowed: true, passKey: passKey()}, nil
}

// stateMode is the mode of the state directory. With a pass key it stays closed, so that other processes of
// the borrowed user cannot change the files of a server that has more rights than they do.
func (a account) stateMode() fs.FileMode {
	if a.borrowed && a.passKey == nil {
		return 0o711
	}
	return 0o700
}

// give makes the account the owner of a file that we made.
func (a account) give(path string) error {
	if !a.borrowed {
		return nil
	}
	return os.Chown(path, int(a.uid), int(a.gid))
}

// advise says what to do if a borrowed user with no pass key was shut out. PostgreSQL tells that only in words.
func (a account) advise(err error) error {
	if a.borrowed && a.passKey == nil && strings.Contains(strings.ToLower(err.Error()), "permission denied") {
		return fmt.Errorf("%w\nPostgreSQL refuses root and so runs as nobody: "+
			"run as an ordinary user, or keep the data and the programs where any user may reach them", err)
	}
	return err
}
