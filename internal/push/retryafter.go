package push

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

const maxRetryAfter = 24 * time.Hour

// retryAfter reads a Retry-After header, given the same answer's Date header.
// It returns 0 for a value that is unreadable or past.
func retryAfter(value, date string, now time.Time) time.Duration {
	if value != "" && strings.Trim(value, "0123456789") == "" {
		// Digits can only be out of range, which yields the largest value.
		seconds, _ := strconv.ParseUint(value, 10, 64)
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The target's own clock cancels any skew in ours. Date drops the fraction
	// of its second, which can lengthen the wait but never shorten it.
	if sent, err := http.ParseTime(date); err == nil {
		now = sent
	}
	return min(max(until.Sub(now), 0), maxRetryAfter)
}
