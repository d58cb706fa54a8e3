package push

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"
	"time"
)

const (
	// smallBody fits in a socket's buffer, so over HTTP/1 it leaves whether or not the target reads it.
	smallBody = 16 << 10
	// After a 2xx, a body that has not moved over HTTP/1 for uploadStall is taken to be unwanted.
	uploadStall = time.Second
	// After another status the rest of the body has uploadGrace, for the sake of keeping the connection.
	uploadGrace = 50 * time.Millisecond
)

// upload is a body on its way. A target may answer before it has read it, and then read on or not.
type upload struct {
	body  io.Reader
	moved atomic.Bool
	// ended is closed when the writer has stopped, with the result err.
	ended chan struct{}
	err   error
}

func newUpload(body []byte) *upload {
	return &upload{body: bytes.NewReader(body), ended: make(chan struct{})}
}

func (u *upload) Read(p []byte) (int, error) {
	u.moved.Store(true)
	return u.body.Read(p)
}

func (u *upload) end(err error) {
	u.err = err
	close(u.ended)
}

// await is called when the answer is over, and reports whether the writer ended well. A job that has
// succeeded won't be sent again, so a target that is still reading it gets the rest, unless none of it moves for stall.
func (u *upload) await(ctx context.Context, status int, stall time.Duration) bool {
	if u == nil {
		return true
	}
	succeeded, patience := status/100 == 2, uploadGrace
	if succeeded {
		patience = stall
	}
	for {
		u.moved.Store(false)
		select {
		case <-u.ended:
			return u.err == nil
		case <-ctx.Done():
			return false
		case <-time.After(patience):
			if !succeeded || !u.moved.Load() {
				return false
			}
		}
	}
}
