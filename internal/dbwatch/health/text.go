package health

import (
	"fmt"
	"slices"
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
	return len(text) <= longestText && !strings.ContainsRune(visible(text), unicode.ReplacementChar)
}

// identifier writes a name in full for SQL, in visible characters.
func identifier(name string) string { return sqlQuote(name, `"`) }

// literal writes a string in full for SQL, in visible characters.
func literal(text string) string { return sqlQuote(text, "'") }

func sqlQuote(text, mark string) string {
	text = strings.ReplaceAll(text, mark, mark+mark)
	prefix, escaped := "", strings.Builder{}
	for _, r := range text {
		if unicode.IsPrint(r) && r != '\\' {
			escaped.WriteRune(r)
		} else {
			prefix = "U&"
			fmt.Fprintf(&escaped, `\+%06X`, r)
		}
	}
	return prefix + mark + escaped.String() + mark
}

// argument writes a target's or a schedule's name for a command line. No name has a character that a shell minds.
func argument(name string) string {
	if strings.HasPrefix(name, "-") {
		return "-- " + name
	}
	return name
}

// command is a line of advice that can be pasted.
func command(format string, args ...any) string { return "  " + fmt.Sprintf(format, args...) }

var reload = command("select pg_reload_conf();")

// lines joins lines of advice.
func lines(advice ...string) string { return strings.Join(advice, "\n") }

// forEach gives advice for each of the first few items.
func forEach[T any](items []T, advice func(T) string) string {
	return lines(texts(first(items), advice)...)
}

// list joins the first few items, and counts the rest.
func list[T any](items []T, separator string, text func(T) string) string {
	joined := strings.Join(texts(first(items), text), separator)
	if len(items) > mostNamed {
		joined += fmt.Sprintf("%sand %d more", separator, len(items)-mostNamed)
	}
	return joined
}

func texts[T any](items []T, text func(T) string) (all []string) {
	for _, item := range items {
		all = append(all, text(item))
	}
	return all
}

func first[T any](items []T) []T { return items[:min(len(items), mostNamed)] }

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
