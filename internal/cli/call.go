package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/cli/client"
	"github.com/sluice/sluice/internal/config"
)

const (
	defaultTimeout = time.Minute
	// slowestUpload is the fewest bytes a second that the API puts up with.
	slowestUpload = 256 << 10
)

// call sends a request, and returns the body of its answer.
func (a *app) call(ctx context.Context, r client.Request) ([]byte, error) {
	r.Timeout = defaultTimeout + time.Duration(len(r.Body)/slowestUpload)*time.Second
	return a.callPatiently(ctx, r)
}

// callPatiently is call for a route that takes as long as its work. Only --request-timeout limits it.
func (a *app) callPatiently(ctx context.Context, r client.Request) ([]byte, error) {
	if a.timeout.given {
		r.Timeout = a.timeout.value
	}
	if err := a.connect(); err != nil {
		return nil, err
	}
	return a.api.Do(ctx, r)
}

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

// decode reads an answer of the API.
func decode[T any](answer []byte) (value T, err error) {
	if err := json.Unmarshal(answer, &value); err != nil {
		return value, fmt.Errorf("the server's answer has a form that this version can't read: %w", err)
	}
	return value, nil
}

// path is the address of one thing in a collection. Whatever name holds, it stays one part of the path.
func path(collection, name string, more ...string) string {
	part := url.PathEscape(name)
	if strings.Trim(name, ".") == "" {
		part = strings.Repeat("%2E", len(name))
	}
	return strings.Join(append([]string{"/v1", collection, part}, more...), "/")
}

// post is a request without a body, whose answer has this field.
func post(path, field string) client.Request {
	return client.Request{Method: http.MethodPost, Path: path, Expect: client.Field(field)}
}

// listing is a request for a list.
type listing struct {
	collection string
	query      url.Values
	// limit is the most items to read, or 0 for all.
	limit int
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
		answer, err := a.call(ctx, client.Request{Path: "/v1/" + l.collection, Query: query, Expect: client.Field("items")})
		if err != nil {
			return false, err
		}
		page, err := decode[client.Page](answer)
		if err != nil {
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
			value, err := decode[T](item)
			if err != nil {
				return err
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
		a.err.note("No %s found.", l.collection[strings.LastIndex(l.collection, "/")+1:])
	}
	return err
}

// show prints the answer to r, which is one object.
func (a *app) show(ctx context.Context, r client.Request) error {
	answer, err := a.call(ctx, r)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.out.json(answer)
	}
	return a.out.table(fieldRows("", answer))
}

// change sends r, and prints the answer for scripts or else the sentence for people.
func (a *app) change(ctx context.Context, r client.Request, sentence string) error {
	answer, err := a.call(ctx, r)
	if err != nil {
		return err
	}
	return a.confirm(answer, sentence)
}

// confirm reports a change. If it can't, the error still tells that the change was made.
func (a *app) confirm(answer []byte, sentence string) (err error) {
	if !a.json {
		err = a.out.line("%s", sentence)
	} else if len(answer) > 0 {
		err = a.out.json(answer)
	}
	return afterChange(err)
}

// afterChange is for an error that comes when the server has done its part.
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
