package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/input"
	"github.com/sluice/sluice/internal/problem"
)

const (
	// A body up to smallBody is read at once. A larger one first waits for its part of bodyMemory.
	smallBody  = 64 << 10
	bodyMemory = 64 << 20
	memoryWait = 2 * time.Second

	// A body must arrive within readTimeout, and a second more for each slowestRate bytes.
	readTimeout = 10 * time.Second
	slowestRate = 256 << 10
)

// bodyLimit is the most bytes that a route reads, and what to say of more.
type bodyLimit struct {
	bytes  int64
	advice string
}

var (
	batchLimit    = bodyLimit{32 << 20, "32 MiB; split it"}
	settingsLimit = bodyLimit{smallBody, "64 KiB"}
)

func (s *Server) rawLimit() bodyLimit {
	return bodyLimit{int64(s.MaxBody), fmt.Sprintf("%d bytes (SLUICE_MAX_BODY)", s.MaxBody)}
}

// withBody reads the request's body, and counts it against the server's memory until use returns.
func (s *Server) withBody(c echo.Context, limit bodyLimit, use func([]byte) error) error {
	r := c.Request()
	tooLarge := func() error { return problem.TooLarge.Errorf("the request body is over the limit of %s", limit.advice) }
	if r.ContentLength > limit.bytes {
		return tooLarge()
	}
	size := r.ContentLength
	var body bytes.Buffer
	if size < 0 {
		// A body of unknown length is small if it ends soon, and otherwise counts as the largest.
		if err := read(c, &body, smallBody+1); err != nil {
			return err
		}
		if size = int64(body.Len()); size > smallBody {
			size = limit.bytes
		}
	}
	var reserved int64
	if size > smallBody {
		ctx, cancel := context.WithTimeout(r.Context(), memoryWait)
		defer cancel()
		if s.memory.Acquire(ctx, size) != nil {
			return problem.Busy.Errorf("the server is full of large requests; nothing was stored, so try again")
		}
		reserved = size
		defer func() { s.memory.Release(reserved) }()
	}
	if r.ContentLength > 0 {
		body.Grow(int(size) + bytes.MinRead)
	}
	if err := read(c, &body, size+1-int64(body.Len())); err != nil {
		return err
	}
	if int64(body.Len()) > limit.bytes {
		return tooLarge()
	}
	// Now that its length is known, it need not count as the largest while it waits for the database.
	if spare := reserved - int64(body.Cap()); spare > 0 {
		s.memory.Release(spare)
		reserved -= spare
	}
	return use(body.Bytes())
}

// read appends up to n more bytes of the request's body.
func read(c echo.Context, body *bytes.Buffer, n int64) error {
	control := http.NewResponseController(c.Response())
	if err := control.SetReadDeadline(time.Now().Add(readTimeout + time.Duration(n/slowestRate)*time.Second)); err != nil {
		return err
	}
	_, err := body.ReadFrom(io.LimitReader(c.Request().Body, n))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return echo.NewHTTPError(http.StatusRequestTimeout, "the request body came too slowly; nothing was stored")
	case err != nil:
		return problem.Unreadable.Errorf("the request body broke off; nothing was stored")
	}
	// Left in place, the deadline would cancel the request's context.
	return control.SetReadDeadline(time.Time{})
}

// withJSON is withBody for the routes that read the body themselves.
func (s *Server) withJSON(c echo.Context, limit bodyLimit, use func([]byte) error) error {
	if encoding := c.Request().Header.Get(echo.HeaderContentEncoding); encoding != "" && encoding != "identity" {
		return problem.Unreadable.Errorf("Content-Encoding: %s is not supported; send the JSON as it is", problem.Quote(encoding))
	}
	return s.withBody(c, limit, use)
}

// readQuery stores the query parameters that fields knows, and refuses the others.
func readQuery[T any](c echo.Context, fields input.Fields[T], into *T) error {
	params, err := input.Query(c.QueryString())
	if err != nil {
		return err
	}
	return fields.Read(into, params)
}

// noQuery refuses any query parameter: an option in the wrong place must not be ignored.
func noQuery(c echo.Context) error { return readQuery[struct{}](c, nil, nil) }
