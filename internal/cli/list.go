package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
)

// listing is a request for a list.
type listing struct {
	path  string
	query url.Values
	// things is what is listed, if the path doesn't end with that.
	things string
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
		err = use(page.Items)
		if err != nil || page.Next == "" {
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
		a.err.note("No %s found.", cmp.Or(l.things, l.path[strings.LastIndex(l.path, "/")+1:]))
	}
	return err
}
