package push

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/sluice/sluice/internal/weburl"
)

// errBadRequest stands in for net/http's errors, which quote the whole URL.
var errBadRequest = errors.New("the URL or the method is not valid")

// newRequest builds the HTTP request for r, signed at the time now.
func newRequest(ctx context.Context, r *Request, userAgent string, now time.Time) (*retryablehttp.Request, error) {
	address, _, err := weburl.Normalize(r.URL)
	if err != nil {
		return nil, errBadRequest
	}
	req, err := retryablehttp.NewRequestWithContext(ctx, r.Method, address, nil)
	// net/http takes an empty reader for a body of unknown length, and chunks it.
	if err == nil && len(r.Body) > 0 {
		err = req.SetBody(r.Body)
	}
	if err != nil {
		return nil, errBadRequest
	}

	const ownHeaders = 9
	size := ownHeaders + len(r.JobHeaders) + len(r.TargetHeaders)
	req.Header = make(http.Header, size)
	// One array holds all values, where Header.Set would allocate for each.
	values := make([]string, 0, size)
	set := func(canonicalName, value string) {
		values = append(values, value)
		n := len(values)
		req.Header[canonicalName] = values[n-1 : n : n]
	}

	set("User-Agent", userAgent)
	if r.ContentType != "" {
		set("Content-Type", r.ContentType)
	}
	if r.Traceparent != "" {
		set("Traceparent", r.Traceparent)
	}
	for name, value := range r.JobHeaders {
		set(http.CanonicalHeaderKey(name), value)
	}
	for name, value := range r.TargetHeaders {
		set(http.CanonicalHeaderKey(name), value)
	}
	timestamp := strconv.FormatInt(now.Unix(), 10)
	set("Webhook-Id", r.JobID)
	set("Webhook-Timestamp", timestamp)
	set("Webhook-Signature", sign(r.Keys, r.JobID, timestamp, r.Body))
	set("Sluice-Target", r.Target)
	set("Sluice-Attempt", strconv.Itoa(r.Attempt))
	set("Sluice-Max-Attempts", strconv.Itoa(r.MaxAttempts))
	return req, nil
}
