package sqltag

import (
	"iter"
	"regexp"
	"strings"
)

var (
	dollarQuote = regexp.MustCompile(`^\$(?:[A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?\$`)
	// A string goes on in the next one if a line ends between them.
	continuation = regexp.MustCompile(`^[ \t\f\v]*(?:--[^\n\r]*)?[\n\r](?:[\s\v]|--[^\n\r]*[\n\r])*'`)
)

// comments yields the inside of each /* */ comment, and whether it was closed. It divides
// the text as PostgreSQL does with standard_conforming_strings on, which is the default.
func comments(query string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for rest := query; rest != ""; {
			if !strings.HasPrefix(rest, "/*") {
				rest = afterToken(rest)
				continue
			}
			body, after, closed := cutComment(rest[2:])
			rest = after
			if !yield(body, closed) {
				return
			}
		}
	}
}

// cutComment takes the text after a comment's opening. Comments nest.
func cutComment(text string) (body, after string, closed bool) {
	for i, depth := 0, 1; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			if depth == 0 {
				return text[:i], text[i+2:], true
			}
			i++
		}
	}
	return text, "", false
}

// afterToken passes one word, quoted text, -- comment or other byte.
func afterToken(text string) string {
	switch first := text[0]; {
	case first == '\'' || first == '"':
		// A doubled quote reads as the end of one and the start of another.
		_, after, _ := strings.Cut(text[1:], text[:1])
		return after
	case strings.HasPrefix(text, "e'") || strings.HasPrefix(text, "E'"):
		return afterEscapeString(text[2:])
	case strings.HasPrefix(text, "--"):
		if end := strings.IndexAny(text, "\n\r"); end >= 0 {
			return text[end:]
		}
		return ""
	case first == '$':
		if quote := dollarQuote.FindString(text); quote != "" {
			_, after, _ := strings.Cut(text[len(quote):], quote)
			return after
		}
	case startsWord(rune(first)):
		return strings.TrimLeftFunc(text, func(r rune) bool { return startsWord(r) || r == '$' || '0' <= r && r <= '9' })
	}
	return text[1:]
}

func startsWord(r rune) bool {
	return r == '_' || r >= 0x80 || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

func afterEscapeString(text string) string {
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '\\' || strings.HasPrefix(text[i:], "''"):
			i++
		case text[i] == '\'':
			gap := continuation.FindString(text[i+1:])
			if gap == "" {
				return text[i+1:]
			}
			i += len(gap)
		}
	}
	return ""
}
