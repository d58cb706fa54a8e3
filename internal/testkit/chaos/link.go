//go:build unix

package chaos

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const chunkSize = 64 << 10

// link is one client's proxy to the database.
type link struct {
	// url is the database's, by way of the link.
	url      string
	upstream string
	// onAnswer may change whole messages from the server in place.
	onAnswer func([]byte)
	trouble  atomic.Pointer[trouble]
}

// connection is one connection through a link.
type connection struct {
	client, server *net.TCPConn
	opened         time.Time
}

// newLink starts a link that lasts as long as the test. Its sessions have name as their application_name.
func newLink(t testing.TB, databaseURL, name string, onAnswer func([]byte)) *link {
	u, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &link{upstream: u.Host, onAnswer: onAnswer}
	u.Host, u.RawQuery = listener.Addr().String(), "sslmode=disable&application_name="+name
	l.url = u.String()

	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { l.serve(t.Context(), client.(*net.TCPConn)) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return l
}

func (l *link) serve(ctx context.Context, client *net.TCPConn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", l.upstream)
	if err != nil {
		return
	}
	c := &connection{client, server.(*net.TCPConn), time.Now()}
	hangUp := func() {
		client.Close()
		server.Close()
	}
	defer context.AfterFunc(ctx, hangUp)()

	var requests sync.WaitGroup
	requests.Go(func() { l.carryRequests(c) })
	l.carryAnswers(c)
	hangUp()
	requests.Wait()
}

func (l *link) carryRequests(c *connection) {
	// The server works through what it has been sent, and then hangs up.
	defer func() { _ = c.server.CloseWrite() }()
	chunk := make([]byte, chunkSize)
	for {
		n, err := c.client.Read(chunk)
		l.trouble.Load().detain(c)
		if err != nil {
			return
		}
		if _, err := c.server.Write(chunk[:n]); err != nil {
			return
		}
	}
}

func (l *link) carryAnswers(c *connection) {
	r := bufio.NewReaderSize(c.server, chunkSize)
	var buffer []byte
	for {
		answer, committed, err := readAnswer(r, buffer[:0])
		l.onAnswer(answer)
		trouble := l.trouble.Load()
		trouble.detain(c)
		if committed && trouble.losesAnswer() {
			return
		}
		if _, failure := c.client.Write(answer); failure != nil || err != nil {
			return
		}
		buffer = answer
	}
}

// readAnswer appends the whole messages that the server has sent, and reports whether one confirms a commit.
func readAnswer(r *bufio.Reader, answer []byte) (_ []byte, committed bool, _ error) {
	const headSize = 5 // A type, and a length that counts itself.
	for {
		head, err := r.Peek(headSize)
		if err != nil {
			return answer, committed, err
		}
		size := 1 + int(binary.BigEndian.Uint32(head[1:]))
		answer = slices.Grow(answer, size)
		message := answer[len(answer) : len(answer)+size]
		if _, err := io.ReadFull(r, message); err != nil {
			return answer, committed, err
		}
		answer = answer[:len(answer)+size]
		committed = committed || message[0] == 'C' && string(message[headSize:]) == "COMMIT\x00"
		if r.Buffered() == 0 || len(answer) >= chunkSize {
			return answer, committed, nil
		}
	}
}
