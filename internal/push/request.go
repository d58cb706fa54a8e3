package push

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/internal/base/weburl"
)

// errBadRequest stands in for net/http's errors, which quote the whole URL.
var errBadRequest = errors.New("the URL or the method is not valid")

// newRequest builds the HTTP request for r, signed at the time now. Users' headers
// have their canonical names, by which one replaces another, until respell.
func newRequest(ctx context.Context, r *Request, userAgent string, now time.Time) (*retryablehttp.Request, error) {
	// A URL that was stored through SQL is as it was typed.
	address, basic, err := weburl.Normalize(r.URL)
	if err != nil {
		return nil, errBadRequest
	}
	address, _, _ = strings.Cut(address, "#")
	req, err := retryablehttp.NewRequestWithContext(ctx, r.Method, address, nil)
	// net/http takes an empty reader for a body of unknown length, and chunks it.
	if err == nil && len(r.Body) > 0 {
		err = req.SetBody(r.Body)
	}
	if err != nil || req.URL.Scheme != "http" && req.URL.Scheme != "https" || req.URL.Hostname() == "" {
		return nil, errBadRequest
	}

	const ownHeaders = 9
	size := ownHeaders + len(r.JobHeaders) + len(r.TargetHeaders)
	req.Header = make(http.Header, size)
	// One array holds all values, where Header.Set would allocate for each.
	values := make([]string, 0, size)
	set := func(name, value string) {
		values = append(values, value)
		n := len(values)
		req.Header[name] = values[n-1 : n : n]
	}

	set("User-Agent", userAgent)
	if r.ContentType != "" {
		set("Content-Type", r.ContentType)
	}
	if basic != "" {
		set("Authorization", basic)
	}
	for _, headers := range [...]map[string]string{r.JobHeaders, r.TargetHeaders} {
		for name, value := range headers {
			name = http.CanonicalHeaderKey(name)
			if !isReserved(name) {
				// HTTP/1 drops the white space around a value, and HTTP/2 forbids it.
				set(name, strings.Trim(value, " \t"))
			}
		}
	}
	if r.Traceparent != "" && req.Header["Traceparent"] == nil {
		set("traceparent", r.Traceparent)
	}
	timestamp := strconv.FormatInt(now.Unix(), 10)
	set("webhook-id", r.JobID)
	set("webhook-timestamp", timestamp)
	set("webhook-signature", sign(r.Keys, r.JobID, timestamp, r.Body))
	set("Sluice-Target", r.Target)
	if r.batch == nil {
		set("Sluice-Attempt", strconv.Itoa(r.Attempt))
		set("Sluice-Max-Attempts", strconv.Itoa(r.MaxAttempts))
	} else {
		set("Sluice-Batch-Size", strconv.Itoa(len(r.batch)))
	}

	for name, values := range req.Header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(values[0]) {
			return nil, &headerError{name}
		}
	}
	return req, nil
}

// isReserved reports whether a header signs or frames the request. Users' input has no such header, and any that did is left out.
func isReserved(canonicalName string) bool {
	switch canonicalName {
	case "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature", "Sluice-Target", "Sluice-Attempt", "Sluice-Max-Attempts",
		"Sluice-Batch-Size", "Host", "Content-Length", "Transfer-Encoding", "Trailer":
		return true
	}
	return false
}

// headerError names a header that can't be sent, and not its value.
type headerError struct{ name string }

func (e *headerError) Error() string { return fmt.Sprintf("the header %q is not valid", e.name) }

// respell gives users' headers the names that they wrote, for receivers that look them up by case.
func respell(header http.Header, r *Request) {
	for name := range r.TargetHeaders {
		rename(header, name)
	}
	for name := range r.JobHeaders {
		// The target's spelling goes with the target's value.
		if _, taken := r.TargetHeaders[http.CanonicalHeaderKey(name)]; !taken {
			rename(header, name)
		}
	}
}

func rename(header http.Header, name string) {
	canonical := http.CanonicalHeaderKey(name)
	values := header[canonical]
	if name == canonical || len(values) == 0 || isReserved(canonical) || canonical == "User-Agent" && values[0] == "" {
		return
	}
	header[name] = values
	delete(header, canonical)
	if canonical == "User-Agent" {
		header[canonical] = []string{""} // or net/http would add its own
	}
}
