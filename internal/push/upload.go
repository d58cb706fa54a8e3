package push

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// smallBody fits in a socket's buffer and in HTTP/2's first window, so it leaves whether or not the target reads it.
	smallBody = 16 << 10
	// After a 2xx, a body that has not moved for uploadStall is taken to be unwanted.
	uploadStall = time.Second
	// After another status the rest of the body has uploadGrace, for the sake of keeping the connection.
	uploadGrace = 50 * time.Millisecond
)

// upload is a large body on its way. A target may answer before it has read it, and then read on or not.
type upload struct {
	body  io.Reader
	moved atomic.Bool
	// endsOnClose is for a writer that closes the body only when all that it read has left.
	endsOnClose bool

	once sync.Once
	// ended is closed when the writer has stopped, with the result err.
	ended chan struct{}
	err   error
}

// watchUpload returns a request whose body is an upload, or req and nil if the body is small.
func watchUpload(req *http.Request) (*http.Request, *upload) {
	if req.ContentLength <= smallBody {
		return req, nil
	}
	u := &upload{body: req.Body, ended: make(chan struct{})}
	watched := *req
	watched.Body = u
	return &watched, u
}

func (u *upload) Read(p []byte) (int, error) {
	u.moved.Store(true)
	return u.body.Read(p)
}

func (u *upload) Close() error {
	if u.endsOnClose {
		u.end(nil)
	}
	return nil
}

func (u *upload) end(err error) {
	u.once.Do(func() {
		u.err = err
		close(u.ended)
	})
}

// await is called when the answer is over, and reports whether the writer ended well. A job that has
// succeeded won't be sent again, so a target that is still reading it gets the rest. The attempt's end stops the writer.
func (u *upload) await(status int) bool {
	if u == nil {
		return true
	}
	succeeded, patience := status/100 == 2, uploadGrace
	if succeeded {
		patience = uploadStall
	}
	for {
		u.moved.Store(false)
		select {
		case <-u.ended:
			return u.err == nil
		case <-time.After(patience):
			if !succeeded || !u.moved.Load() {
				return false
			}
		}
	}
}
