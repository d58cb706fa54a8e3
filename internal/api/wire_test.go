package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// wire is a connection to the API on which a test writes HTTP by hand.
type wire struct {
	*net.TCPConn
	t       *testing.T
	answers *bufio.Reader
}

// dial opens a wire that fails after a minute.
func (c cluster) dial() wire {
	c.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
	if err == nil {
		err = conn.SetDeadline(time.Now().Add(time.Minute))
	}
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { conn.Close() })
	return wire{conn.(*net.TCPConn), c.t, bufio.NewReader(conn)}
}

// begin starts a POST whose further headers and body begin with rest.
func (c cluster) begin(path, rest string) wire {
	c.t.Helper()
	w := c.dial()
	w.send("POST " + path + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + sluicetest.AdminToken + "\r\n" + rest)
	return w
}

// announce starts to post jobs of this many bytes, and sends the first of them.
func (c cluster) announce(bytes int, first string) wire {
	c.t.Helper()
	return c.begin("/v1/jobs", fmt.Sprintf("Content-Length: %d\r\n\r\n%s", bytes, first))
}

func (w wire) send(text string) {
	w.t.Helper()
	if _, err := io.WriteString(w, text); err != nil {
		w.t.Fatal(err)
	}
}

// drip sends text ten times a second, so many times or until the wire is closed.
func (w wire) drip(text string, times int) {
	go func() {
		for range times {
			time.Sleep(100 * time.Millisecond)
			if _, err := io.WriteString(w, text); err != nil {
				return
			}
		}
	}()
}

func (w wire) answer() sluicetest.Answer {
	w.t.Helper()
	response, err := http.ReadResponse(w.answers, nil)
	if err != nil {
		w.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		w.t.Fatal(err)
	}
	return sluicetest.Answer{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}

// postWire sends a POST whose further headers and body are exactly rest. Only then does it read.
func (c cluster) postWire(path, rest string, thenClose bool) sluicetest.Answer {
	c.t.Helper()
	w := c.begin(path, rest)
	defer w.Close()
	if thenClose {
		if err := w.CloseWrite(); err != nil {
			c.t.Fatal(err)
		}
	}
	return w.answer()
}

func (c cluster) postChunked(path, body string) sluicetest.Answer {
	c.t.Helper()
	return c.postWire(path, fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n1\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n", body[:1], len(body)-1, body[1:]), false)
}
