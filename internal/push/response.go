package push

import (
	"errors"
	"io"
	"net/http"
	"time"
)

const (
	maxHeaderBytes = 64 << 10
	maxExcerpt     = 4 << 10
	// maxBodyRead is how much is read for the sake of keeping the connection.
	maxBodyRead = 1 << 20
)

var errNotHTTP = errors.New("the answer is not valid HTTP")

// readResponse returns as much of the answer as came, even with an error.
func readResponse(resp *http.Response) (Result, error) {
	// net/http lets "000" through, and over HTTP/2 any integer.
	if resp.StatusCode < 100 || resp.StatusCode > 999 {
		return Result{}, errNotHTTP
	}
	res := Result{Status: resp.StatusCode}
	if value := resp.Header.Get("Retry-After"); value != "" {
		res.RetryAfter = retryAfter(value, resp.Header.Get("Date"), time.Now())
	}
	// The body of a 101 is the bare connection, which obeys no deadline.
	if resp.ContentLength == 0 || resp.StatusCode == http.StatusSwitchingProtocols {
		return res, nil
	}

	excerpt, err := io.ReadAll(io.LimitReader(resp.Body, maxExcerpt))
	if len(excerpt) > 0 {
		res.Response = excerpt
	}
	if err == nil && len(excerpt) == maxExcerpt {
		_, err = io.Copy(io.Discard, io.LimitReader(resp.Body, maxBodyRead-maxExcerpt))
	}
	return res, err
}
