//go:build linux || darwin

package localpg

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

// repository is a mock of the place that PostgreSQL is downloaded from.
type repository struct {
	*httptest.Server
	asked chan string // the names of the files requested
}

func newRepository(t *testing.T) *repository {
	r := &repository{asked: make(chan string, 16)}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		name := path.Base(req.URL.Path)
		r.asked <- name
		http.ServeContent(w, req, name, time.Time{}, bytes.NewReader(bundle(t, name)))
	}))
	t.Cleanup(r.Close)
	return r
}

// bundle returns an archive with the layout of a release, whose programs hand over to the installed ones.
func bundle(t *testing.T, name string) []byte {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	for _, program := range []string{"postgres", "initdb", "pg_ctl", "psql", "createdb"} {
		script := fmt.Sprintf("#!/bin/sh\nexec '%s' \"$@\"\n", filepath.Join(openPrograms, program))
		header := tar.Header{Name: strings.TrimSuffix(name, ".tar.gz") + "/bin/" + program, Mode: 0o755, Size: int64(len(script))}
		if err := files.WriteHeader(&header); err != nil {
			t.Error(err)
		}
		_, _ = io.WriteString(files, script) // A buffer takes everything.
	}
	files.Close()
	zipped.Close()
	return archive.Bytes()
}

// repinned returns a copy of the test binary in which the library's checksum for name is that of our bundle.
// The library has no option for this, and so its own code downloads, verifies and unpacks.
func repinned(t *testing.T, name string) string {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	binary := []byte(readFile(t, self))
	_, entry, _ := bytes.Cut(binary, []byte(`"`+name+`": {`))
	pin := regexp.MustCompile(`^\s*"sha256": "([0-9a-f]{64})"`).FindSubmatch(entry)
	if pin == nil {
		t.Fatalf("the library's manifest has no checksum for %s", name)
	}
	copy(pin[1], fmt.Sprintf("%x", sha256.Sum256(bundle(t, name))))

	program := filepath.Join(t.TempDir(), "repinned")
	writeProgram(t, program, binary)
	if runtime.GOOS == "darwin" {
		must(t, exec.Command("codesign", "--force", "--sign", "-", program).Run())
	}
	return program
}

func TestDownload(t *testing.T) {
	slow(t)
	repository := newRepository(t)
	dir := newDir(t)
	cache := filepath.Join(dir, "..", "cache")

	_, err := start(t.Context(), Options{Dir: dir}, sources{repository: repository.URL, cache: cache})
	wantError(t, err, "SHA-256 mismatch", "apt-get install postgresql")
	if unpacked, _ := filepath.Glob(filepath.Join(cache, "*", "*")); len(unpacked) > 0 {
		t.Errorf("a bundle with the wrong checksum was unpacked: %v", unpacked)
	}

	program := repinned(t, <-repository.asked)
	c := startChild(t, exec.Command(program, "serve", dir, "", repository.URL), asJob)
	wantText(t, c.progress, "Downloading PostgreSQL 18 into "+cache, "100% of")
	writeData(t, c.url)
	must(t, c.end())

	repository.Close()
	c = startChild(t, exec.Command(program, "serve", dir+" 2", "", repository.URL), asJob)
	if strings.Contains(c.progress, "Downloading") {
		t.Errorf("the cache was not used:\n%s", c.progress)
	}
	writeData(t, c.url)
}

func TestUnreachableRepository(t *testing.T) {
	t.Parallel()
	// It keeps its port, which a closed server could lose to another test.
	repository := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer repository.Close()
	_, err := start(t.Context(), Options{Dir: newDir(t)}, sources{repository: repository.URL, cache: t.TempDir()})
	wantError(t, err, "PostgreSQL 15 or later is not installed", repository.URL,
		"sudo apt-get install postgresql\n", "brew install postgresql@18", "SLUICE_PG_BIN", "DATABASE_URL")
}

func TestProgressLines(t *testing.T) {
	t.Parallel()
	report := func(body io.Reader, size int64) string {
		var out strings.Builder
		_, err := io.Copy(io.Discard, &reportingBody{ReadCloser: io.NopCloser(body), out: &out, size: size})
		must(t, err)
		return out.String()
	}
	known := report(iotest.OneByteReader(bytes.NewReader(make([]byte, 200_000))), 200_000)
	wantText(t, known, " 10% of 0.2 MB\n", "100% of 0.2 MB\n")
	if lines := strings.Count(known, "\n"); lines != 10 {
		t.Errorf("%d lines, want one for each tenth", lines)
	}
	if unknown := report(bytes.NewReader(make([]byte, 12e6)), -1); unknown != "  5 MB\n  10 MB\n" {
		t.Errorf("with no size: %q", unknown)
	}
}
