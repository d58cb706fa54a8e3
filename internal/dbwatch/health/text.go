package health

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const (
	// longestText is how many characters of anyone else's text a finding shows.
	longestText = 64
	// mostNamed is how many things a finding lists.
	mostNamed = 5
)

// quote makes anyone's text safe for JSON and for a terminal, and short.
func quote(text string) string {
	if runes := []rune(text); len(runes) > longestText {
		text = string(runes[:longestText]) + "…"
	}
	return strconv.Quote(text)
}

// visible replaces what a terminal wouldn't show as it is.
func visible(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// pastable reports whether text is short and visible, so that a command can carry it unchanged.
func pastable(text string) bool {
	return len(text) <= longestText &&
		!strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar })
}

// identifier writes a name in full for SQL, in visible characters.
func identifier(name string) string { return sqlQuote(name, `"`) }

// literal writes a string in full for SQL, in visible characters.
func literal(text string) string { return sqlQuote(text, "'") }

func sqlQuote(text, mark string) string {
	text = strings.ReplaceAll(text, mark, mark+mark)
	plain := func(r rune) bool { return unicode.IsPrint(r) && r != '\\' }
	if !strings.ContainsFunc(text, func(r rune) bool { return !plain(r) }) {
		return mark + strings.ToValidUTF8(text, "\uFFFD") + mark
	}
	var escaped strings.Builder
	for _, r := range text {
		if plain(r) {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, `\+%06X`, r)
		}
	}
	return "U&" + mark + escaped.String() + mark
}

// command is a line of advice that can be pasted.
func command(format string, args ...any) string { return "  " + fmt.Sprintf(format, args...) }

// list joins the first few items, and counts the rest.
func list[T any](items []T, separator string, text func(T) string) string {
	var texts []string
	for _, item := range first(items) {
		texts = append(texts, text(item))
	}
	if more := len(items) - len(texts); more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(texts, separator)
}

func first[T any](items []T) []T { return items[:min(len(items), mostNamed)] }

func where[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
