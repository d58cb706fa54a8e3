package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/cli/client"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/wire"
)

const defaultTimeout = time.Minute

// call sends a request, and returns the body of its answer.
func (a *app) call(ctx context.Context, r client.Request) ([]byte, error) {
	if a.timeout.given {
		r.Timeout = a.timeout.value
	} else if !r.Patient {
		r.Timeout = defaultTimeout + time.Duration(len(r.Body)/wire.SlowestUpload)*time.Second
	}
	if err := a.connect(); err != nil {
		return nil, err
	}
	answer, err := a.api.Do(ctx, r)
	if failure, ok := errors.AsType[*client.Error](err); ok && failure.Status == http.StatusConflict {
		failure.Message = asFlags.Replace(failure.Message)
	}
	return answer, err
}

// asFlags rewrites the API's advice for the command line.
var asFlags = strings.NewReplacer("?take_over=true", "--take-over", "?prune=true", "--prune", "?force=true", "--force")

// connect reads the settings, once.
func (a *app) connect() error {
	if a.api != nil {
		return nil
	}
	settings, err := config.LoadClient(a.process.Environ)
	if err != nil {
		return &Exit{Usage, err}
	}
	a.api = client.New(settings, a.process.Version)
	return nil
}

// path is the address of one thing in a collection. Whatever name holds, it stays one part of the path.
func path(collection, name string, more ...string) string {
	part := url.PathEscape(name)
	if strings.Trim(name, ".") == "" {
		part = strings.Repeat("%2E", len(name))
	}
	return strings.Join(append([]string{"/v1", collection, part}, more...), "/")
}

func get(path string, expect client.Expectation) client.Request {
	return client.Request{Method: http.MethodGet, Path: path, Expect: expect}
}

func post(path string, expect client.Expectation) client.Request {
	return client.Request{Method: http.MethodPost, Path: path, Expect: expect}
}

// listing is a request for a list.
type listing struct {
	path  string
	query url.Values
	// limit is the most items to read, or 0 for all.
	limit int
}

// limitFlags gives cmd --limit and --all, which set l.limit.
func (l *listing) limitFlags(cmd *cobra.Command, things string) {
	l.limit = 50
	usage := fmt.Sprintf("the largest `number` of %s to list (default %d)", things, l.limit)
	limit := newOption(cmd, "limit", "", usage, parseBetween(1, math.MaxInt))
	all := cmd.Flags().Bool("all", false, "list all the "+things)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case *all && limit.given:
			return usagef("give --limit or --all, not both")
		case *all, limit.given:
			l.limit = limit.value
		}
		return nil
	}
}

// pages hands a list to use, page by page, and reports whether the limit may have cut it short.
func (a *app) pages(ctx context.Context, l listing, use func([]json.RawMessage) error) (more bool, err error) {
	const pageSize = 500
	query := url.Values{}
	maps.Copy(query, l.query)
	for read := 0; l.limit == 0 || read < l.limit; {
		size := pageSize
		if l.limit > 0 {
			size = min(size, l.limit-read)
		}
		query.Set("limit", strconv.Itoa(size))
		var page struct {
			Items []json.RawMessage
			// Next may be set although the page is empty.
			Next string
		}
		if _, err := a.call(ctx, client.Request{Path: l.path, Query: query, Expect: client.Into(&page, "items")}); err != nil {
			return false, err
		}
		if err := use(page.Items); err != nil || page.Next == "" {
			return false, err
		}
		read += len(page.Items)
		query.Set("cursor", page.Next)
	}
	return true, nil
}

// list prints a list as JSON Lines, or as a table of the rows that row makes.
func list[T any](ctx context.Context, a *app, l listing, header []string, row func(T) []string) error {
	// Columns line up within this many rows. A longer table is not held in memory.
	const block = 1000
	rows, found := [][]string{header}, 0
	more, err := a.pages(ctx, l, func(items []json.RawMessage) error {
		found += len(items)
		if a.json {
			return a.out.jsonLines(items)
		}
		for _, item := range items {
			var value T
			if err := json.Unmarshal(item, &value); err != nil {
				return fmt.Errorf("the server's answer has a form that this version can't read: %w", err)
			}
			rows = append(rows, row(value))
		}
		if len(rows) < block {
			return nil
		}
		defer func() { rows = nil }()
		return a.out.table(rows)
	})
	if !a.json && found > 0 {
		err = cmp.Or(err, a.out.table(rows))
	}
	switch {
	case err != nil:
	case more:
		a.err.note("Stopped at %d; there may be more. Use --limit or --all.", found)
	case found == 0 && !a.json:
		a.err.note("No %s found.", l.path[strings.LastIndex(l.path, "/")+1:])
	}
	return err
}

// change sends r, and confirms it.
func (a *app) change(ctx context.Context, r client.Request, sentence string) error {
	answer, err := a.call(ctx, r)
	if err != nil {
		return err
	}
	return afterChange(a.print(answer, sentence))
}

// print writes the answer, if there is one, for scripts, or else the line for people.
func (a *app) print(answer []byte, line string) error {
	switch {
	case !a.json:
		return a.out.line("%s", line)
	case len(answer) > 0:
		return a.out.json(answer)
	}
	return nil
}

// afterChange makes a failure to print tell that the server has done its part.
func afterChange(err error) error {
	if err == nil {
		return nil
	}
	return &Exit{Partial, fmt.Errorf("the change was made, but: %w", err)}
}

// outliveStdout keeps a closed standard output from ending the process before it has said how far it came.
func outliveStdout() (undo func()) {
	broken := make(chan os.Signal, 1)
	signal.Notify(broken, syscall.SIGPIPE)
	return func() { signal.Stop(broken) }
}
