package push

import (
	"errors"
	"net"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestErrorDoesNotQuoteAnAnswerThatEchoesTheRequest(t *testing.T) {
	for answer, reason := range map[string]string{
		"POST /secret?secret HTTP/1.1\r\n\r\n":                              "not valid HTTP",
		"HTTP/1.1 200 OK\r\nsecret\x00\xff\r\n\r\n":                         "not valid HTTP",
		"HTTP/1.1 000 secret\r\nContent-Length: 0\r\n\r\n":                  "not valid HTTP",
		"HTTP/1.1 200 OK\r\nContent-Length: secret\r\n\r\n":                 "bad Content-Length",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: secret\r\n\r\n":              "unsupported transfer encoding",
		"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n": "multiple Content-Length",
	} {
		url := serveRaw(t, func(conn net.Conn) { say(conn, answer) })
		res := newClient(t).Do(t.Context(), post(url+"/secret?secret"))
		wantResult(t, res, map[bool]int{true: 200}[strings.HasPrefix(answer, "HTTP/1.1 200")], reason)
		if strings.Contains(res.Error, "secret") {
			t.Errorf("error %q quotes the request", res.Error)
		}
	}
}

func TestErrorDoesNotQuoteABadRequest(t *testing.T) {
	c := newClient(t)
	s := serve(t, c, "http", status(200))
	for reason, spoil := range map[string]func(*Request){
		"the URL or the method is not valid":      func(r *Request) { r.URL += "/secret%zz" },
		"the URL or the method is not":            func(r *Request) { r.URL = "ftp://receiver.test/secret" },
		`the header "Authorization" is not valid`: func(r *Request) { r.TargetHeaders = map[string]string{"authorization": "secret\n"} },
	} {
		r := post(s.URL)
		spoil(r)
		res := c.Do(t.Context(), r)
		wantResult(t, res, 0, reason)
		if strings.Contains(res.Error, "secret") {
			t.Errorf("error %q quotes the request", res.Error)
		}
	}
	wantCount(t, "connections", &s.conns, 0)
}

func TestReasonIsShortAndPrintable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text")
		got := reason(errors.New(strings.Repeat(piece, rapid.IntRange(1, 200).Draw(t, "times"))))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) || len(got) > maxReasonBytes+len("…") {
			t.Fatalf("reason = %q", got)
		}
	})
}
