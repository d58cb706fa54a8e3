package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// console is standard output or standard error. Whatever is written to it can't steer a terminal.
type console struct {
	w io.Writer
	// failed is the first write's error, after which nothing more is written.
	failed error
}

// layout are the controls that a command's own text may have.
const layout = "\n\t"

func (c *console) Write(p []byte) (int, error) {
	if err := c.raw([]byte(escape(string(p), layout))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// raw writes bytes as they are.
func (c *console) raw(p []byte) error {
	if c.failed != nil || len(p) == 0 {
		return c.failed
	}
	if _, err := c.w.Write(p); err != nil {
		c.failed = fmt.Errorf("can't write the output: %w", withoutPath(err))
	}
	return c.failed
}

// line writes one line, whatever is in args.
func (c *console) line(format string, args ...any) error {
	return c.raw([]byte(escape(fmt.Sprintf(format, args...), "") + "\n"))
}

// note is line for standard error, whose failure can't be told to anyone.
func (c *console) note(format string, args ...any) { _ = c.line(format, args...) }

// json writes a valid JSON text. It keeps the line breaks and tabs of a body in it, so that the text can be put back.
func (c *console) json(value []byte) error { return c.raw(appendJSON(nil, value, layout)) }

// jsonLines writes valid JSON texts, one a line.
func (c *console) jsonLines(values []json.RawMessage) error {
	var out []byte
	for _, value := range values {
		out = appendJSON(out, value, "")
	}
	return c.raw(out)
}

// appendJSON is escape for JSON. It doesn't decode the text, so numbers and the order of members stay as they are.
func appendJSON(out, value []byte, keep string) []byte {
	for _, r := range string(bytes.TrimSpace(value)) {
		switch {
		case unicode.IsGraphic(r), strings.ContainsRune(keep, r):
			out = utf8.AppendRune(out, r)
		case r < ' ': // These can only be white space between tokens.
			out = append(out, ' ')
		default: // These can only be in a string.
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	return append(out, '\n')
}

// escape writes as Go escapes all that is not a visible character, a space or in keep: controls, format characters
// such as the bidirectional overrides, and bytes that are not UTF-8.
func escape(text, keep string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) || strings.ContainsRune(keep, r) {
			out.WriteString(text[:size])
		} else {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// mode returns the kind of file that a standard stream is. One that is no file counts as irregular.
func mode(stream any) fs.FileMode {
	if file, ok := stream.(*os.File); ok {
		if info, err := file.Stat(); err == nil {
			return info.Mode()
		}
	}
	return fs.ModeIrregular
}

// terminal reports whether a file of this kind may be a terminal.
func terminal(m fs.FileMode) bool { return m&fs.ModeCharDevice != 0 }

func withoutPath(err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return path.Err
	}
	return err
}
