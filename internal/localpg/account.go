package localpg

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
)

// account is the user that PostgreSQL's programs run as.
type account struct {
	uid, gid uint32
	// borrowed is set when we are root, which PostgreSQL refuses to be, and this is another user.
	borrowed bool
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
	return account{uid: uint32(uid), gid: uint32(gid), borrowed: true}, nil
}

// stateMode is the mode of the state directory. Where files can be passed it stays closed, which keeps
// the borrowed user's other processes out of the data, and the server from climbing out of it.
func (a account) stateMode() fs.FileMode {
	if a.borrowed && !canPass {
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

// environment is ours without the PG variables, which are meant for another server. A borrowed user gets only what
// programs need, since root's may hold secrets. It has a valid locale, without which the postmaster refuses to start on macOS.
func (a account) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return strings.HasPrefix(name, "PG") || a.borrowed && !slices.Contains([]string{"PATH", "LD_LIBRARY_PATH", "TZ"}, name)
	})
	return append(env, "LC_ALL=C")
}

// advise says what to do if a borrowed user was shut out. PostgreSQL tells that only in words.
func (a account) advise(err error) error {
	if a.borrowed && strings.Contains(strings.ToLower(err.Error()), "permission denied") {
		return fmt.Errorf("%w\nPostgreSQL refuses root and so runs as nobody: "+
			"run as an ordinary user, or keep the data and the programs where any user may reach them", err)
	}
	return err
}
