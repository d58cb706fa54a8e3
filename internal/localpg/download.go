package localpg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"runtime"
	"time"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

// releases are the builds whose checksums the library pins, by major version.
var releases = map[int]embeddedpostgres.PostgresVersion{
	15: embeddedpostgres.V15,
	16: embeddedpostgres.V16,
	17: embeddedpostgres.V17,
	18: embeddedpostgres.V18,
}

// download returns the directory of a major version's programs in the cache, fetching them if need be.
func (from sources) download(ctx context.Context, major int, progress io.Writer) (string, error) {
	release, ok := releases[major]
	if !ok {
		return "", fmt.Errorf("only versions %d to %d can be downloaded", oldestMajor, newestMajor)
	}
	if from.cache == "" {
		return "", errors.New("there is no cache directory: set HOME")
	}
	// The whole download has no time limit, since a slow line shows progress and can be interrupted.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = 20 * time.Second
	defer transport.CloseIdleConnections()

	provider := embeddedpostgres.DownloadProvider{
		CacheDir: from.cache,
		BaseURL:  from.repository,
		Client: &http.Client{Transport: &reportingTransport{
			next:    transport,
			out:     progress,
			heading: fmt.Sprintf("Downloading PostgreSQL %d into %s\n", major, from.cache),
		}},
	}
	bundle, err := provider.Acquire(ctx, embeddedpostgres.BinaryRequest{Version: release, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return "", err
	}
	// The lease guards only against pruning, and nothing prunes this cache.
	if err := bundle.Release(); err != nil {
		return "", err
	}
	found, err := inspect(ctx, filepath.Join(bundle.Dir, "bin"))
	return found.dir, err
}

// reportingTransport prints a heading at the first request, and then the progress of a successful response.
type reportingTransport struct {
	next    http.RoundTripper
	out     io.Writer
	heading string
}

func (t *reportingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	fmt.Fprint(t.out, t.heading)
	t.heading = ""
	resp, err := t.next.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusOK {
		resp.Body = &reportingBody{ReadCloser: resp.Body, out: t.out, size: resp.ContentLength}
	}
	return resp, err
}

// reportingBody prints a line for each tenth of its size, or for each 5 MB if the size is unknown.
type reportingBody struct {
	io.ReadCloser
	out        io.Writer
	size, read int64
}

func (b *reportingBody) Read(p []byte) (int, error) {
	const mb = 1e6
	n, err := b.ReadCloser.Read(p)
	before := b.read
	b.read += int64(n)
	switch {
	case b.size > 0 && b.read*10/b.size > before*10/b.size:
		fmt.Fprintf(b.out, "  %3d%% of %.1f MB\n", b.read*100/b.size, float64(b.size)/mb)
	case b.size <= 0 && b.read/(5*mb) > before/(5*mb):
		fmt.Fprintf(b.out, "  %d MB\n", b.read/mb)
	}
	return n, err
}
