// Package input reads what users write: JSON documents, and the values in them, in
// query strings and in settings. It reads strictly, keeps raw values byte for byte,
// and fails with a [problem.Error] that names the place and the cure.
package input

import (
	"bytes"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/base/problem"
)

// Document is a series of JSON values, read from the front.
type Document struct {
	text    []byte
	decoder *jsontext.Decoder
}

// NewDocument reads raw as UTF-8, or as UTF-16 if a byte-order mark says so.
func NewDocument(raw []byte) (*Document, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil || !lossless(text, raw) {
		return nil, problem.Unreadable.Errorf("the request body is not valid UTF-16; save it as UTF-8")
	}
	d := newDocument(text)
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return nil, d.errorAt(at, "a NUL byte; if this is UTF-16 or UTF-32, save it as UTF-8")
	}
	if !utf8.Valid(text) {
		_, valid, _ := transform.Bytes(encoding.UTF8Validator, text) // It stops at the first byte that is not.
		return nil, d.errorAt(valid, "the text is not UTF-8; save it as UTF-8")
	}
	return d, nil
}

// lossless reports whether text says all that raw does. The decoder puts U+FFFD for what it can't read,
// which would change a job's body in silence.
func lossless(text, raw []byte) bool {
	encodesBack := func(order unicode.Endianness) bool {
		again, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes(text)
		return err == nil && bytes.Equal(again, raw)
	}
	return bytes.HasSuffix(raw, text) || !bytes.ContainsRune(text, utf8.RuneError) ||
		encodesBack(unicode.LittleEndian) || encodesBack(unicode.BigEndian)
}

func newDocument(text []byte) *Document {
	// A job's body is passed on as written, so it may repeat a name or escape half a
	// surrogate pair. Our own fields are checked for both as they are used.
	return &Document{text, jsontext.NewDecoder(bytes.NewBuffer(text),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
}

// Object reads a document that is one object, or blank, and returns its members.
func Object(raw []byte) (members []Value, blank bool, err error) {
	d, err := NewDocument(raw)
	if err != nil {
		return nil, false, err
	}
	if d.Done() {
		return nil, true, nil
	}
	if members, err = d.Object(nil); err != nil {
		return nil, false, err
	}
	return members, false, d.End()
}

// Text returns the whole document in UTF-8, without the white space around it.
func (d *Document) Text() []byte { return bytes.Trim(d.text, " \t\r\n") }

// Done reports whether only white space is left.
func (d *Document) Done() bool { return d.next() == len(d.text) }

// End fails unless only white space is left.
func (d *Document) End() error {
	if d.Done() {
		return nil
	}
	return d.errorAt(d.next(), "more text follows the end of the JSON value")
}

func (d *Document) next() int {
	return len(d.text) - len(bytes.TrimLeft(d.text[d.decoder.InputOffset():], " \t\r\n"))
}

// At reports whether the next token is this bracket.
func (d *Document) At(bracket jsontext.Kind) bool { return d.decoder.PeekKind() == bracket }

// Take consumes the next token if it is this bracket.
func (d *Document) Take(bracket jsontext.Kind) bool {
	if !d.At(bracket) {
		return false
	}
	_, err := d.decoder.ReadToken()
	return err == nil
}

// Object reads the next value, which must be an object, and appends its members to members.
func (d *Document) Object(members []Value) ([]Value, error) { return d.object(members, maxMembers) }

func (d *Document) object(members []Value, most int) ([]Value, error) {
	if !d.Take('{') {
		other, err := d.value()
		if err != nil {
			return nil, err
		}
		return nil, problem.Invalid.Errorf("expected a JSON object, not %s", other.kind())
	}
	for !d.Take('}') {
		if len(members) == most {
			return nil, problem.Invalid.Errorf("an object has more than %d members", most)
		}
		name, err := d.decoder.ReadToken()
		if err != nil {
			return nil, d.syntaxError(err)
		}
		key := name.String()
		member, err := d.value()
		if err != nil {
			return nil, err
		}
		member.Key = key
		members = append(members, member)
	}
	return members, nil
}

// maxMembers bounds the memory and time that one object of ours can take. A job's body is not bound by it.
const maxMembers = 1000

func (d *Document) value() (Value, error) {
	raw, err := d.decoder.ReadValue()
	if err != nil {
		return Value{}, d.syntaxError(err)
	}
	end := int(d.decoder.InputOffset())
	return Value{raw: d.text[end-len(raw) : end : end]}, nil
}
