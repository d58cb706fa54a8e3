package push

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// errBadRequest stands in for net/http's errors, which quote the whole URL.
var errBadRequest = errors.New("the URL or the method is not valid")

// newRequest builds the HTTP request for r, signed at the time now.
func newRequest(ctx context.Context, r *Request, userAgent string, now time.Time) (*retryablehttp.Request, error) {
	req, err := retryablehttp.NewRequestWithContext(ctx, r.Method, r.URL, nil)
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

// sign returns the value of webhook-signature in the Standard Webhooks scheme:
// for each key an HMAC-SHA256 of "id.timestamp.body", separated by spaces.
func sign(keys [][]byte, id, timestamp string, body []byte) string {
	prefix := []byte(id + "." + timestamp + ".")
	header := make([]byte, 0, 128)
	for i, key := range keys {
		mac := hmac.New(sha256.New, key)
		mac.Write(prefix)
		mac.Write(body)
		if i > 0 {
			header = append(header, ' ')
		}
		header = append(header, "v1,"...)
		header = base64.StdEncoding.AppendEncode(header, mac.Sum(nil))
	}
	return string(header)
}
