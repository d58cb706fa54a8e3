package push

import (
	"bytes"
	"html"
	"regexp"
	"sort"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// maxEscape is the length of the longest escape, a surrogate pair in JSON.
const maxEscape = len(`\ud83d\ude00`)

// halfEscape matches an escape that a text's end has cut, however many times it was itself escaped.
var halfEscape = regexp.MustCompile(`(?:[%\\&][#0-9A-Za-z]{0,7})+$`)

// layer is a text with one level of escapes undone. Any text will do: URLs, JSON and HTML may be mixed and broken,
// and the layer must remember where each byte came from, which the decoders of those formats don't.
type layer struct {
	text []byte
	// shifts has an entry for the end of each escape, in order.
	shifts []shift
}

// shift says that from the offset at in a layer, the text that it came from is ahead by so many bytes.
type shift struct{ at, by int }

// outer turns an offset in l into one in the text that l came from.
func (l layer) outer(offset int) int {
	n := sort.Search(len(l.shifts), func(i int) bool { return l.shifts[i].at > offset })
	if n == 0 {
		return offset
	}
	return offset + l.shifts[n-1].by
}

// unescape returns the layer beneath l, or false if l has no escapes.
func (l layer) unescape() (layer, bool) {
	var inner layer
	copied := 0
	for i := 0; ; {
		next := bytes.IndexAny(l.text[i:], `%\&`)
		if next < 0 {
			break
		}
		i += next
		value, size := readEscape(l.text[i:min(i+maxEscape, len(l.text))])
		if size == 0 {
			i++
			continue
		}
		if inner.text == nil {
			inner.text = make([]byte, 0, len(l.text))
		}
		inner.text = append(append(inner.text, l.text[copied:i]...), value...)
		i += size
		copied = i
		inner.shifts = append(inner.shifts, shift{at: len(inner.text), by: i - len(inner.text)})
	}
	if copied == 0 {
		return layer{}, false
	}
	inner.text = append(inner.text, l.text[copied:]...)
	return inner, true
}

// readEscape returns the meaning and the size of the escape that text begins with, or a size of 0.
func readEscape(text []byte) (value string, size int) {
	if len(text) < 2 {
		return "", 0
	}
	switch text[0] {
	case '%':
		if b, ok := hexAt(text, 1, 2); ok {
			return string([]byte{byte(b)}), 3
		}
	case '&':
		entity := string(text[:bytes.IndexByte(text, ';')+1])
		if value := html.UnescapeString(entity); utf8.RuneCountInString(value) == 1 {
			return value, len(entity)
		}
	default:
		return readBackslash(text)
	}
	return "", 0
}

func readBackslash(text []byte) (value string, size int) {
	switch text[1] {
	case '\\', '/', '"', '\'':
		return string(text[1:2]), 2
	case 'n':
		return "\n", 2
	case 'r':
		return "\r", 2
	case 't':
		return "\t", 2
	case 'x':
		if b, ok := hexAt(text, 2, 2); ok {
			return string([]byte{byte(b)}), 4
		}
	case 'u':
		first, ok := hexAt(text, 2, 4)
		if ok && !utf16.IsSurrogate(first) {
			return string(first), 6
		}
		if second, paired := hexAt(text, 8, 4); ok && paired && bytes.HasPrefix(text[6:], []byte(`\u`)) {
			return string(utf16.DecodeRune(first, second)), 12
		}
	}
	return "", 0
}

func hexAt(text []byte, from, digits int) (rune, bool) {
	if len(text) < from+digits {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[from:from+digits]), 16, 16)
	return rune(n), err == nil
}

// withoutHalfEscape returns text without any escapes at its end, of which the last may have been cut.
func withoutHalfEscape(text []byte) []byte {
	tail := text[max(0, len(text)-2*maxEscape):]
	return text[:len(text)-len(halfEscape.Find(tail))]
}
