package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/wire"
)

// A body is passed on as written, so it may repeat a name or escape half a surrogate pair.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

var errTooLong = errors.New("too long")

// entry is a job in a file.
type entry struct {
	text []byte
	// line and lastLine are where it begins and ends.
	line, lastLine int
}

// scanner reads the jobs of a stream one by one: JSON objects that follow each other, or lie in arrays, however they are
// spread over lines. It holds about one job in memory.
type scanner struct {
	source *bufio.Reader
	// failed is why the source gave no more. The decoder would pass that off as a fault of syntax.
	failed  error
	utf16   bool
	decoder *jsontext.Decoder
	// pending is what has been read and not passed. It begins at offset, which is at line and column.
	pending      bytes.Buffer
	offset       int64
	line, column int
}

func newScanner(r io.Reader) *scanner {
	raw := bufio.NewReaderSize(r, 64<<10)
	// A byte-order mark is dropped, and the UTF-16 that one announces is converted, with U+FFFD for what can't be read.
	s := &scanner{source: bufio.NewReader(transform.NewReader(raw, unicode.BOMOverride(transform.Nop))), line: 1, column: 1}
	// Peek uses up an error, and a terminal would not repeat its end.
	first, err := raw.Peek(1)
	s.utf16, s.failed = err == nil && first[0] >= 0xfe, err
	s.decoder = jsontext.NewDecoder(s, lenient...)
	return s
}

// Read feeds the decoder, and keeps a copy by which to count lines.
func (s *scanner) Read(p []byte) (int, error) {
	// The decoder asks for more only while all that is pending is one unfinished value.
	if s.pending.Len() > wire.MaxRequest {
		s.failed = errTooLong
	}
	if s.failed != nil {
		return 0, s.failed
	}
	n, err := s.source.Read(p)
	s.pending.Write(p[:n])
	if !errors.Is(err, io.EOF) {
		s.failed = err
	}
	return n, err
}

// pass moves the position on to an offset.
func (s *scanner) pass(offset int64) {
	text := s.pending.Next(int(offset - s.offset))
	if last := bytes.LastIndexByte(text, '\n'); last >= 0 {
		s.line, s.column, text = s.line+bytes.Count(text, []byte("\n")), 1, text[last+1:]
	}
	s.column, s.offset = s.column+utf8.RuneCount(text), offset
}

// next returns the next job as soon as its last byte has come, or io.EOF.
func (s *scanner) next() (entry, error) {
	for {
		kind, depth := s.decoder.PeekKind(), s.decoder.StackDepth()
		if (kind != '[' || depth != 0) && (kind != ']' || depth != 1) {
			break
		}
		if _, err := s.decoder.ReadToken(); err != nil {
			return entry{}, s.explain(err)
		}
		s.pass(s.decoder.InputOffset())
	}
	value, err := s.decoder.ReadValue()
	if err != nil {
		return entry{}, s.explain(err)
	}
	s.pass(s.decoder.InputOffset() - int64(len(value)))
	switch {
	case !utf8.Valid(value):
		return entry{}, unfitf("line %d: the text is not UTF-8; save it as UTF-8", s.line)
	case s.utf16 && bytes.ContainsRune(value, utf8.RuneError):
		return entry{}, unfitf("line %d: the text is not valid UTF-16, or has the character U+FFFD; save it as UTF-8", s.line)
	case value.Kind() != '{':
		return entry{}, unfitf(`line %d: expected a job such as {"target": "email", "body": {}}, not %s`,
			s.line, problem.Quote(string(value)))
	case len(value) > wire.MaxRequest:
		return entry{}, s.tooLong()
	}
	job := entry{text: value.Clone(), line: s.line}
	s.pass(s.decoder.InputOffset())
	job.lastLine = s.line
	return job, nil
}

func (s *scanner) tooLong() error {
	return unfitf("line %d: the job is over the limit of 32 MiB for a request", s.line)
}

// explain says where in the stream the decoder failed, and why.
func (s *scanner) explain(err error) error {
	syntax, invalid := errors.AsType[*jsontext.SyntacticError](err)
	lead := s.pending.Len() - len(bytes.TrimLeft(s.pending.Bytes(), " \t\r\n,"))
	switch {
	case errors.Is(s.failed, errTooLong):
		s.pass(s.offset + int64(lead))
		return s.tooLong()
	case s.failed != nil || !invalid:
		return cmp.Or(s.failed, err)
	}
	ahead, _ := s.source.Peek(s.source.Buffered()) // What is buffered can't fail.
	s.pending.Write(ahead)
	s.pass(max(s.offset, min(s.offset+int64(lead), syntax.ByteOffset)))
	// The API's own reader knows the usual slips. It gets the text from this job's start to just past the fault,
	// behind a space, so that it doesn't drop a byte-order mark.
	text := s.pending.Bytes()[:min(s.pending.Len(), int(max(0, syntax.ByteOffset-s.offset))+16)]
	_, _, advice := input.Object(append([]byte(" "), bytes.ToValidUTF8(text, []byte("?"))...))
	slip, known := errors.AsType[*input.SyntaxError](advice)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF) && len(text) == 0:
		return unfitf("line %d: the text ends before the array does", s.line)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return unfitf("line %d: the text ends before this job does", s.line)
	case !known || syntax.ByteOffset == s.offset && text[0] == '{':
		return unfitf("line %d, column %d: invalid JSON: %v", s.line, s.column, syntax.Err)
	case slip.Line == 1:
		return unfitf("line %d, column %d: invalid JSON: %s", s.line, s.column+slip.Column-2, slip.Cause)
	}
	return unfitf("line %d, column %d, in the job that begins on line %d: invalid JSON: %s",
		s.line+slip.Line-1, slip.Column, s.line, slip.Cause)
}
