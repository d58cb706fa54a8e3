// Package attempttoken makes and reads the tokens with which a receiver finishes an attempt later.
//
// A token is a tag that stands for one claim of one job, and a signature of that tag. So a forged token can be
// told from one whose attempt is over, and neither shows anything of the claim.
package attempttoken

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
)

const prefix, half = "attempt_", 16

// Claim is a job under one claim of one lease. Job is its public id.
type Claim struct {
	Job          string
	Lease, Claim int64
}

// New returns the claim's token, given the installation's id_key.
func New(key []byte, c Claim) string {
	tag := mac(key, fmt.Sprintf("tag %s %d %d", c.Job, c.Lease, c.Claim))
	return signed(key, c.Job, tag)
}

// Genuine reports whether the token was made for any attempt at the job.
func Genuine(key []byte, job, token string) bool {
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, prefix))
	return err == nil && len(raw) == 2*half && hmac.Equal([]byte(token), []byte(signed(key, job, raw[:half:half])))
}

func signed(key []byte, job string, tag []byte) string {
	return prefix + base64.RawURLEncoding.EncodeToString(append(tag, mac(key, fmt.Sprintf("token %s %x", job, tag))...))
}

func mac(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)[:half]
}
