package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/base/input"
)

// table writes rows in columns. An empty cell shows as a dash.
func (c *console) table(rows [][]string) error {
	var text bytes.Buffer
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escape(cmp.Or(cell, "-"), "")
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	if err := columns.Flush(); err != nil {
		return err
	}
	return c.raw(text.Bytes())
}

// fieldRows lays out a JSON object as names and values, with the names that `targets set` takes.
// It knows no fields, and so shows those of a newer server too.
func fieldRows(prefix string, raw []byte) (rows [][]string) {
	name := strings.TrimSuffix(prefix, ".")
	members, _, _ := input.Object(raw) // What has no members to show is shown whole.
	text, notText := jsontext.AppendUnquote(nil, raw)
	switch {
	case name == "job.body":
		return [][]string{{name, string(raw)}}
	case notText == nil:
		return [][]string{{name, string(text)}}
	case string(raw) == "null", string(raw) == "{}":
		return [][]string{{name, ""}}
	case len(members) == 0:
		return [][]string{{name, string(raw)}}
	}
	for _, member := range members {
		rows = append(rows, fieldRows(prefix+member.Key+".", member.Raw())...)
	}
	return rows
}

// clip shortens a cell that may be long.
func clip(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-3]) + "..."
	}
	return text
}

func timeCell(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		return *pointer
	}
	return value
}

// count is "1 job" or "2 jobs".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
