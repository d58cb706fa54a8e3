package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/base/problem"
)

// slips are the usual ways of not quite writing JSON, by the text at the fault. The first match counts.
var slips = []struct {
	text   *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`^['‘’“”]`), `JSON needs plain double quotes (")`},
	{regexp.MustCompile(`^\x{feff}`), "remove this byte-order mark, which may be left from joining files"},
	{regexp.MustCompile(`^[\x{a0}\x{2000}-\x{200b}\x{202f}\x{3000}]`), "this only looks like a space; remove it"},
	{regexp.MustCompile(`^[/#]`), "JSON has no comments"},
	{regexp.MustCompile(`^,`), "remove the comma"},
	{regexp.MustCompile("^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`^(?i:nan|inf|infinity)\b`), "JSON has no NaN or Infinity; send null or a string"},
	{regexp.MustCompile(`^(True|False|None|TRUE|FALSE|NULL|undefined)\b`), "JSON's words are true, false and null"},
	{regexp.MustCompile(`^\pL`), "names and text need double quotes, which a shell may have removed"},
}

func (d *Document) syntaxError(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || errors.Is(err, io.ErrUnexpectedEOF) {
		return d.errorAt(len(d.text), "the text ends before the JSON value does")
	}
	at, cause := min(int(syntax.ByteOffset), len(d.text)), syntax.Err.Error()
	if cause == "exceeded max depth" {
		return d.errorAt(at, "arrays and objects are nested more than 10000 deep; send such a body as body_text")
	}
	// The decoder takes any word that begins with t, f or n for a misspelled true, false or null.
	if strings.Contains(cause, " in literal ") {
		at, cause = len(bytes.TrimRight(d.text[:at], "truefalsn")), "a word without quotes"
	}
	for _, slip := range slips {
		if slip.text.Match(d.text[at:]) {
			return d.errorAt(at, cause+"; "+slip.advice)
		}
	}
	return d.errorAt(at, cause)
}

func (d *Document) errorAt(offset int, cause string) error {
	before := d.text[:offset]
	line := bytes.Count(before, []byte("\n")) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return &SyntaxError{line, column, cause}
}

// SyntaxError is a place where a document is not JSON. Line and Column count from 1.
type SyntaxError struct {
	Line, Column int
	Cause        string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid JSON at line %d, column %d: %s", e.Line, e.Column, e.Cause)
}

// Unwrap gives the problem to show.
func (e *SyntaxError) Unwrap() error { return problem.Unreadable.Errorf("%s", e.Error()) }
