package localpg

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// inContainer starts cmd with no more capabilities than Docker gives by default, all of them inheritable, and with a supplementary group.
func inContainer(cmd *exec.Cmd) error {
	const docker = 0xa80425fb
	if os.Geteuid() != 0 {
		return cmd.Start()
	}
	runtime.LockOSThread() // The thread ends with the test.
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable = sets[0].Permitted & docker
	if err := unix.Capset(&header, &sets[0]); err != nil {
		return err
	}
	for capability := range uintptr(unix.CAP_LAST_CAP + 1) {
		if uint64(docker)&(1<<capability) == 0 {
			_ = unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) // An older kernel lacks the last ones.
		}
	}
	cmd.Env = append(cmd.Env, "CLOUD_KEY=hunter2")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Groups: []uint32{0, 4}}}
	return cmd.Start()
}

// closedPrograms returns the installed programs in a place that only we may enter.
func closedPrograms(t *testing.T) string {
	t.Helper()
	if !reachable(filepath.Join(realPrograms.dir, "postgres")) {
		return realPrograms.dir
	}
	m, err := newMirror(newDir(t), realPrograms.dir)
	must(t, err)
	return m.path(realPrograms.dir)
}

func TestTheServerHasNoneOfRootsPowers(t *testing.T) {
	slow(t)
	dir := newDir(t)
	first := mustStart(t, options(dir))
	writeData(t, first.URL("postgres"))
	must(t, first.Stop())
	beside := filepath.Join(dir, "notes")
	must(t, os.WriteFile(beside, []byte("hunter2"), 0o644))

	cmd := serveCommand(t, dir)
	cmd.Args[3] = closedPrograms(t)
	c := startChild(t, cmd, inContainer)
	wantData(t, c.url)
	wantText(t, query(t, c.url, "SET timezone = 'Asia/Kolkata'; SELECT timestamptz '2030-01-01 00:00Z'"), "05:30")
	wantText(t, query(t, c.url, "DO $$ BEGIN END $$; SELECT to_tsvector('english', 'running')"), "'run'")
	status := readFile(t, fmt.Sprintf("/proc/%d/status", stateOf(dir).runningPostmaster()))
	for _, set := range []string{"CapInh", "CapPrm", "CapEff", "CapAmb"} {
		wantText(t, status, set+":\t0000000000000000\n")
	}
	// An ordinary user's server is that user, with that user's groups and files.
	if os.Geteuid() == 0 {
		wantText(t, strings.ReplaceAll(status, " \n", "\n"), "Groups:\t\n", "NoNewPrivs:\t1\n")
		for _, path := range []string{beside, "../../notes"} {
			read := fmt.Sprintf("DO $$ BEGIN PERFORM pg_read_file('%s'); RAISE 'it was read'; "+
				"EXCEPTION WHEN insufficient_privilege THEN END $$", path)
			query(t, c.url, read)
		}
		if strings.Contains(query(t, c.url, "SELECT encode(pg_read_binary_file('/proc/self/environ'), 'escape')"), "hunter2") {
			t.Error("the server has root's variables")
		}
	}
	must(t, c.end())

	if _, err := os.Stat(stateOf(dir).mirrorRoot()); err == nil {
		t.Error("the mirror of the programs is left")
	}
	for _, path := range []string{filepath.Dir(dir), string(stateOf(dir))} {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode().Perm() != 0o700 {
			t.Errorf("%s has mode %v", path, info.Mode().Perm())
		}
	}
}

func TestAMirrorHasOnlyPostgreSQLsFiles(t *testing.T) {
	t.Parallel()
	home := newDir(t)
	const room = 255
	padded := func(path string) string { return path + strings.Repeat("\x00", room-len(path)) }
	program := padded(home+"/share") + home + "/no room\x00end"
	for _, name := range []string{
		"bin/postgres", "bin/deploy", "lib/libpq.so.5", "lib/notes", "share/keys/id",
		"share/postgresql/postgres.bki", ".profile", "conda-meta/history",
	} {
		writeProgram(t, filepath.Join(home, name), []byte(program))
		must(t, os.Chmod(filepath.Join(home, name), 0o700))
	}
	m, err := newMirror(newDir(t), filepath.Join(home, "bin"))
	must(t, err)
	var got []string
	must(t, fs.WalkDir(os.DirFS(m.path(home)), ".", func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		if info, err := entry.Info(); err != nil || info.Mode().Perm() != 0o755 {
			t.Errorf("%s is not open to all (%v)", path, err)
		}
		if !entry.IsDir() {
			got = append(got, path)
		}
		return nil
	}))
	if want := "bin/postgres lib/libpq.so.5 share/postgresql/postgres.bki"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
	if got := readFile(t, m.path(filepath.Join(home, "bin/postgres"))); got != padded(m.path(home)+"/share")+program[room:] {
		t.Errorf("the program holds %q", got)
	}
	if info, err := os.Stat(filepath.Join(home, "lib/libpq.so.5")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the original's mode has changed (%v)", err)
	}
}

func TestOnlyRootCanCreateAMirrorsPath(t *testing.T) {
	t.Parallel()
	for path := stateOf(newDir(t)).mirrorRoot(); path != "/"; {
		path = filepath.Dir(path)
		info, err := os.Stat(path)
		must(t, err)
		if fileOwner(info) != 0 || info.Mode()&0o022 != 0 {
			t.Errorf("%s has mode %v and owner %d", path, info.Mode(), fileOwner(info))
		}
	}
}

func TestNoOtherUserCanChangeAMirror(t *testing.T) {
	t.Parallel()
	top := newDir(t)
	prefix := filepath.Join(top, "a/b/c")
	modes := map[string]fs.FileMode{"bin/postgres": 0o777, "bin/initdb": 0o775, "bin/pg_basebackup": 0o744, "lib/given.so": 0o755}
	for name, mode := range modes {
		writeProgram(t, filepath.Join(prefix, name), []byte("program"))
		must(t, os.Chmod(filepath.Join(prefix, name), mode))
	}
	// Under root, tar keeps the owner that an archive names.
	must(t, account{uid: 1000, gid: 1000, borrowed: os.Geteuid() == 0}.give(filepath.Join(prefix, "lib/given.so")))
	stranger := filepath.Join(top, "share/postgresql/notes")
	writeProgram(t, stranger, []byte("hunter2"))

	m, err := newMirror(newDir(t), filepath.Join(prefix, "bin"))
	must(t, err)
	for name := range modes {
		info, err := os.Stat(m.path(filepath.Join(prefix, name)))
		must(t, err)
		if info.Mode() != 0o755 || fileOwner(info) != uint32(os.Geteuid()) {
			t.Errorf("%s has mode %v and owner %d", name, info.Mode(), fileOwner(info))
		}
	}
	if _, err := os.Stat(m.path(stranger)); err == nil {
		t.Error("the mirror has a file from outside the installation")
	}
}
