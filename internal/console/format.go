package console

import (
	"encoding/hex"
	"fmt"
	"html/template"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/base/human"
	"github.com/sluice/sluice/internal/base/input"
)

// functions are for the templates. None returns markup.
var functions = template.FuncMap{
	"number": human.Number[int], "number64": human.Number[int64], "count": human.Count[int],
	"size": human.Size[int], "size64": human.Size[int64], "figure": figure, "took": took,
	"milliseconds": milliseconds,
	"relative":     func(at time.Time) string { return relative(time.Until(at)) },
	"exact":        func(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05.000 UTC") },
	"targetPath":   targetPath, "jobPath": jobPath,
	"words":   func(name string) string { return strings.ReplaceAll(name, "_", " ") },
	"join":    func(words []string) string { return strings.Join(words, ", ") },
	"percent": func(share float64) string { return figure(100*share) + "%" },
	"advice":  adviceOf, "sentence": sentence,
}

// figure writes a rate or an axis's value with about three digits.
func figure(value float64) string {
	switch {
	case value >= 100:
		return human.Number(int64(math.Round(value)))
	case value >= 1:
		return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64)
	case value > 0 && value < 0.01:
		return "<0.01"
	}
	return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64)
}

// milliseconds writes a number of them that has been rounded down.
func milliseconds(n int64) string {
	if n == 0 {
		return "under 1ms"
	}
	return took(time.Duration(n) * time.Millisecond)
}

// took writes a duration, however short.
func took(d time.Duration) string {
	if d > 0 && d < time.Second {
		return figure(math.Round(d.Seconds()*1e5)/100) + "ms"
	}
	return human.Span(d)
}

// relative writes how far off a time is, in its largest unit.
func relative(ahead time.Duration) string {
	size := ahead.Abs()
	var text string
	switch {
	case size < time.Second:
		return "now"
	case size < time.Minute:
		text = fmt.Sprintf("%ds", size/time.Second)
	case size < 2*time.Hour:
		text = fmt.Sprintf("%dm", size/time.Minute)
	case size < 2*input.Day:
		text = fmt.Sprintf("%dh", size/time.Hour)
	default:
		text = fmt.Sprintf("%dd", size/input.Day)
	}
	if ahead < 0 {
		return text + " ago"
	}
	return "in " + text
}

// moment writes a time as a filter reads it.
func moment(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 UTC") }

// plainStart matches a text whose first word is not a name in code, such as track_activities.
var plainStart = regexp.MustCompile(`^[a-z][a-z']*:? `)

// sentence gives an error's text a capital and a full stop.
func sentence(text string) string {
	if plainStart.MatchString(text) {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}

// adviceLine is a sentence, or commands to paste.
type adviceLine struct {
	Text    string
	Command bool
}

func adviceOf(lines string) (advice []adviceLine) {
	for line := range strings.SplitSeq(lines, "\n") {
		text, command := strings.CutPrefix(line, "  ")
		if last := len(advice) - 1; command && last >= 0 && advice[last].Command {
			advice[last].Text += "\n" + text
		} else if text != "" {
			advice = append(advice, adviceLine{text, command})
		}
	}
	return advice
}

const longestText, longestDump = 64 << 10, 1 << 10

// excerpt is the start of a body or a response, as it is if it is text, and otherwise in hexadecimal.
type excerpt struct {
	Text        string
	Binary, Cut bool
}

func excerptOf(content []byte) excerpt {
	start := content[:min(len(content), longestText)]
	// This cut, or the one that stored a response, may have split the last character.
	for lost := 1; lost < utf8.UTFMax && lost < len(start); lost++ {
		if end := start[len(start)-lost:]; utf8.RuneStart(end[0]) && !utf8.FullRune(end) {
			start = start[:len(start)-lost]
			break
		}
	}
	text := string(start)
	if utf8.Valid(start) && !strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }) {
		return excerpt{Text: text, Cut: len(start) < len(content)}
	}
	return excerpt{Text: hex.Dump(content[:min(len(content), longestDump)]), Binary: true, Cut: len(content) > longestDump}
}
