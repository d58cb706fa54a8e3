package pgtest

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"strings"
)

// readStartup reads a connection's first message, which has no type byte.
func readStartup(r *bufio.Reader) ([]byte, error) { return appendBody(nil, r) }

// readRequest reads what a client wrote in one go, however TCP has split it: whole messages, up to one that
// the server acts on and that nothing follows yet.
func readRequest(r *bufio.Reader) ([]byte, error) {
	const awaitSync = "PBDEC" // Parse, Bind, Describe, Execute and Close
	var request []byte
	for {
		kind, err := r.ReadByte()
		if err != nil {
			return nil, err
		}
		if request, err = appendBody(append(request, kind), r); err != nil {
			return nil, err
		}
		if r.Buffered() == 0 && strings.IndexByte(awaitSync, kind) < 0 {
			return request, nil
		}
	}
}

// appendBody reads a message from its length word on. The length counts itself.
func appendBody(request []byte, r *bufio.Reader) ([]byte, error) {
	word, err := r.Peek(4)
	if err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(word)
	if length < 4 || length > 1<<30 {
		return nil, errors.New("not a PostgreSQL message")
	}
	start := len(request)
	request = append(request, make([]byte, length)...)
	_, err = io.ReadFull(r, request[start:])
	return request, err
}

// answerEnd holds the last bytes that a server has sent.
type answerEnd []byte

// reached takes in more bytes, and reports whether they end with ReadyForQuery, whose last byte varies.
func (e *answerEnd) reached(more []byte) bool {
	const ready = "Z\x00\x00\x00\x05"
	all := append(*e, more...)
	*e = all[max(0, len(all)-len(ready)-1):]
	return len(*e) > len(ready) && string((*e)[:len(ready)]) == ready
}
