//go:build linux || darwin

package localpg

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

// fakePrograms makes an installation that can only tell its version.
func fakePrograms(t *testing.T, dir, version string) string {
	t.Helper()
	for _, name := range []string{"postgres", "initdb"} {
		writeProgram(t, filepath.Join(dir, name), []byte("#!/bin/sh\necho 'postgres (PostgreSQL) "+version+"'\n"))
	}
	return dir
}

func TestChoiceOfPrograms(t *testing.T) {
	t.Parallel()
	root := newDir(t)
	install := func(name, version string) string { return fakePrograms(t, filepath.Join(root, name), version) }
	old := install("old", "14.9")
	linked := install("linked", "16.2 (Debian 16.2-1)")
	v15 := install("lib/15", "15.4")
	v19 := install("lib/19", "19beta1")
	install("lib/9.6", "9.6.24")
	must(t, os.Remove(filepath.Join(install("lib/20", "20.0"), "initdb")))
	links := t.TempDir()
	must(t, os.Symlink(filepath.Join(linked, "postgres"), filepath.Join(links, "postgres")))
	patterns := []string{filepath.Join(root, "lib", "*")}

	for name, c := range map[string]struct {
		path   []string
		chosen string
		major  int
		want   string
	}{
		"PATH comes first, links followed": {path: []string{old, links}, want: linked},
		"else the newest whole one":        {path: []string{old}, want: v19},
		"data needs its own version":       {path: []string{links}, major: 15, want: v15},
		"a chosen directory wins":          {path: []string{links}, chosen: v15, want: v15},
	} {
		got, err := sources{path: c.path, patterns: patterns}.programs(t.Context(), c.chosen, c.major, io.Discard)
		if got != c.want {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}

func TestUnfitPrograms(t *testing.T) {
	t.Parallel()
	_, err := Start(t.Context(), Options{Dir: newDir(t), BinDir: t.TempDir()})
	wantError(t, err, "no PostgreSQL in", "SLUICE_PG_BIN")

	_, err = Start(t.Context(), Options{Dir: newDir(t), BinDir: fakePrograms(t, t.TempDir(), "14.9")})
	wantError(t, err, "has PostgreSQL 14", "15 or later")
}

func TestDataOfAnotherVersion(t *testing.T) {
	t.Parallel()
	dir := newDir(t)
	data := stateOf(dir).data()
	a, err := serverAccount()
	must(t, err)
	must(t, os.MkdirAll(data, 0o700))
	must(t, a.give(data))
	v17 := fakePrograms(t, t.TempDir(), "17.1")

	_, err = start(t.Context(), Options{Dir: dir}, sources{path: []string{v17}})
	wantError(t, err, "is not a data directory")

	must(t, os.WriteFile(filepath.Join(data, "PG_VERSION"), []byte("16\n"), 0o600))
	_, err = Start(t.Context(), Options{Dir: dir, BinDir: v17})
	wantError(t, err, "needs PostgreSQL 16", "has PostgreSQL 17")

	repository := newRepository(t)
	_, err = start(t.Context(), Options{Dir: dir}, sources{path: []string{v17}, repository: repository.URL, cache: t.TempDir()})
	wantError(t, err, "needs PostgreSQL 16", "apt-get install postgresql-16", "brew install postgresql@16")
	wantText(t, <-repository.asked, "postgresql-16.")
}
