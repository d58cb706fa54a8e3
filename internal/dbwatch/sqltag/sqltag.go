// Package sqltag reads the tags that applications put in their queries' comments:
// SQLCommenter's /*action='report',route='%2Fsales'*/ and Marginalia's /*action:report*/.
package sqltag

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Tags are a query's keys and values. Each is valid UTF-8 with no NUL, and may hold any other character.
type Tags map[string]string

// pair matches a key, then a quoted or a bare value, and what ends them. A bare value can't
// begin as prose, a cast or a URL goes on after its colon.
var pair = regexp.MustCompile(`^\s*((?:[\pL\pN_.%+~/-]|\\')+)` +
	`(?:\s*=\s*'((?:[^'\\]|\\.|'')*)'|[:=]((?:/?[^\s,:'/])[^,]*?|/))` +
	`\s*(,|$)`)

var (
	escaped = regexp.MustCompile(`\\['\\]|''`)
	// Python's libraries double each percent sign, and a query with no parameters keeps both.
	doubled = regexp.MustCompile(`%(%[[:xdigit:]]{2})`)
)

// Parse returns the tags in all of a query's /* */ comments, or nil. Of two with one key, the first counts.
// The text may have been cut anywhere, as pg_stat_activity's is: that loses tags, and never changes one.
func Parse(query string) Tags {
	var tags Tags
	for body, closed := range comments(query) {
		for {
			match := pair.FindStringSubmatch(body)
			if match == nil || match[4] == "" && !closed {
				break
			}
			key, value := decode(match[1]), storable(match[3])
			if value == "" {
				value = decode(match[2])
			}
			if tags == nil {
				tags = Tags{}
			}
			if _, taken := tags[key]; !taken {
				tags[key] = value
			}
			body = body[len(match[0]):]
		}
	}
	return tags
}

// decode undoes SQLCommenter's escapes. Text that is not URL-encoded, such as "100%", stays as it is.
func decode(text string) string {
	text = escaped.ReplaceAllStringFunc(text, func(escape string) string { return escape[1:] })
	// Java's and Go's libraries write a space as "+". All write a plus sign as %2B.
	if plain, err := url.QueryUnescape(doubled.ReplaceAllString(text, "$1")); err == nil {
		text = plain
	}
	return storable(text)
}

// storable also copies its text, so that a tag doesn't keep its query in memory.
func storable(text string) string {
	return strings.Clone(strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD"))
}

// Has reports whether t has each of the wanted tags, with the same value.
func (t Tags) Has(wanted Tags) bool {
	for key, value := range wanted {
		if got, ok := t[key]; !ok || got != value {
			return false
		}
	}
	return true
}

// String writes the tags in SQLCommenter's form, sorted by key. That is printable ASCII, and can't end a comment.
func (t Tags) String() string {
	encode := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	pairs := make([]string, 0, len(t))
	for _, key := range slices.Sorted(maps.Keys(t)) {
		pairs = append(pairs, encode(key)+"='"+encode(t[key])+"'")
	}
	return strings.Join(pairs, ",")
}
