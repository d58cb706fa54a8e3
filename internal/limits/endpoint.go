package limits

import (
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// The jobs that an endpoint puts off come due again this far apart, or as far as its brake says up to longestSpacing.
const shortestSpacing, longestSpacing = 2 * time.Millisecond, 20 * time.Millisecond

// Endpoint returns the key under which one URL of a target is held or slowed. It is a hash, since a URL may be long or secret.
//
// The queue has no lanes by URL, so such a key stops no claim. A job meets it in Defer, once its URL has been read.
func Endpoint(url string) string {
	sum := sha256.Sum256([]byte(url))
	return "\x01url " + hex.EncodeToString(sum[:16])
}

// Remembers reports whether any key has an account. If none has, no endpoint is held or slowed.
func (l *KeyLimits) Remembers() bool { return len(l.keys) > 0 }

// Defer returns how long to put off a job for an endpoint. With 0 it may start, and is counted as started.
// The waits keep the jobs in order, and spread them out, so that few are claimed only to be put off again.
func (l *KeyLimits) Defer(now time.Time, endpoint string) time.Duration {
	a := l.keys[endpoint]
	if a == nil {
		return 0
	}
	free := a.stoppedUntil()
	if !free.After(now) {
		a.brake.last = now
		return 0
	}
	a.deferredTo = later(free, a.deferredTo.Add(min(max(a.brake.gap, shortestSpacing), longestSpacing)))
	return a.deferredTo.Sub(now)
}
