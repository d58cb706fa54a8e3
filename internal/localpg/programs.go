package localpg

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

const (
	anyMajor    = 0
	oldestMajor = 15
	newestMajor = 18
)

// sources says where PostgreSQL's programs may come from.
type sources struct {
	path       []string // directories, of which the first that fits is used
	patterns   []string // globs of directories, of which the newest that fits is used
	repository string   // where to download from; empty for the library's own repository
	cache      string   // where downloads are kept
}

func defaultSources() sources {
	from := sources{
		path: filepath.SplitList(os.Getenv("PATH")),
		patterns: []string{
			"/usr/lib/postgresql/*/bin",                          // Debian and Ubuntu
			"/usr/pgsql-*/bin",                                   // Red Hat
			"/usr/libexec/postgresql*",                           // Alpine
			"/opt/homebrew/opt/postgresql*/bin",                  // Homebrew on Apple silicon
			"/usr/local/opt/postgresql*/bin",                     // Homebrew on Intel
			"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",     // Homebrew on Linux
			"/Applications/Postgres.app/Contents/Versions/*/bin", // Postgres.app
		},
	}
	if cache, err := os.UserCacheDir(); err == nil {
		from.cache = filepath.Join(cache, "sluice", "postgresql")
	}
	return from
}

// programs returns a directory with the programs of the wanted major version: chosen if that is set, else
// an installed one, else a downloaded one.
func (from sources) programs(ctx context.Context, chosen string, want int, progress io.Writer) (string, error) {
	if chosen != "" {
		found, err := inspect(ctx, chosen)
		if err != nil {
			return "", fmt.Errorf("no PostgreSQL in %s: set SLUICE_PG_BIN to a directory that has postgres and initdb: %w", chosen, err)
		}
		if !found.fits(want) {
			return "", fmt.Errorf("%s has PostgreSQL %d: set SLUICE_PG_BIN to the programs of %s", chosen, found.major, describe(want))
		}
		return found.dir, nil
	}
	if dir := from.installed(ctx, want); dir != "" {
		return dir, nil
	}
	dir, err := from.download(ctx, cmp.Or(want, newestMajor), progress)
	if err != nil {
		return "", fmt.Errorf("%s is not installed, and downloading it failed: %w\n%s", describe(want), err, advice(want))
	}
	return dir, nil
}

func (from sources) installed(ctx context.Context, want int) string {
	for _, dir := range from.path {
		// As in exec.LookPath, a relative entry must not run a program from the current directory.
		if !filepath.IsAbs(dir) {
			continue
		}
		if found, err := inspect(ctx, dir); err == nil && found.fits(want) {
			return found.dir
		}
	}
	var best installation
	for _, pattern := range from.patterns {
		dirs, _ := filepath.Glob(pattern)
		for _, dir := range dirs {
			if found, err := inspect(ctx, dir); err == nil && found.fits(want) && found.major > best.major {
				best = found
			}
		}
	}
	return best.dir
}

// installation is a directory that has postgres and initdb.
type installation struct {
	dir   string
	major int
}

func (i installation) fits(want int) bool {
	return i.major >= oldestMajor && (want == anyMajor || want == i.major)
}

var versionLine = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// inspect follows a link to postgres, since the other programs are beside its target.
func inspect(ctx context.Context, dir string) (installation, error) {
	postgres, err := filepath.Abs(filepath.Join(dir, "postgres"))
	if err == nil {
		postgres, err = filepath.EvalSymlinks(postgres)
	}
	if err != nil {
		return installation{}, err
	}
	dir = filepath.Dir(postgres)
	if _, err := os.Stat(filepath.Join(dir, "initdb")); err != nil {
		return installation{}, err
	}
	out, err := exec.CommandContext(ctx, postgres, "--version").CombinedOutput()
	if err != nil {
		return installation{}, fmt.Errorf("%s does not run: %w: %q", postgres, err, out)
	}
	match := versionLine.FindSubmatch(out)
	if match == nil {
		return installation{}, fmt.Errorf("%s gives its version as %q", postgres, out)
	}
	major, err := strconv.Atoi(string(match[1]))
	return installation{dir, major}, err
}

func describe(want int) string {
	if want == anyMajor {
		return fmt.Sprintf("PostgreSQL %d or later", oldestMajor)
	}
	return fmt.Sprintf("PostgreSQL %d", want)
}

func advice(want int) string {
	apt := "postgresql"
	if want != anyMajor {
		apt += "-" + strconv.Itoa(want)
	}
	return fmt.Sprintf(`Do one of these:
	Debian, Ubuntu:  sudo apt-get install %s
	macOS:           brew install postgresql@%d
	set SLUICE_PG_BIN to a directory that has postgres and initdb
	set DATABASE_URL to a running server`, apt, cmp.Or(want, newestMajor))
}
