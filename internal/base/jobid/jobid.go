// Package jobid makes and reads jobs' public ids.
//
// An id is the job's number, masked by a keyed hash of its nonce, and then the nonce. sluice.job_ref and
// sluice.new_nonce do the same in SQL, at several times the cost. A test in package sql holds the two together.
package jobid

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"
)

const prefix, eventPrefix = "job_", "evt_"

// Nonce is a random UUID. Its version is 8, or 4 for a job of the first release, whose number is not masked.
type Nonce = [16]byte

// NewNonces returns n of version 8.
func NewNonces(n int) []Nonce {
	random, nonces := make([]byte, n*len(Nonce{})), make([]Nonce, n)
	rand.Read(random)
	for i := range nonces {
		nonce := &nonces[i]
		random = random[copy(nonce[:], random):]
		nonce[6], nonce[8] = nonce[6]&0x0f|0x80, nonce[8]&0x3f|0x80
	}
	return nonces
}

// Format returns a job's id, given the installation's id_key.
func Format(number int64, nonce Nonce, key []byte) string {
	masked := uint64(number)
	if nonce[6]&0x80 != 0 {
		mask := sha256.Sum256(append(append(make([]byte, 0, sha256.BlockSize), key...), nonce[:]...))
		masked ^= binary.BigEndian.Uint64(mask[:])
	}
	raw := append(binary.BigEndian.AppendUint64(make([]byte, 0, 24), masked), nonce[:]...)
	return string(hex.AppendEncode(append(make([]byte, 0, 64), prefix...), raw))
}

// Parse takes an id apart. The number stays masked.
func Parse(id string) (masked int64, nonce Nonce, ok bool) {
	digits, ok := strings.CutPrefix(id, prefix)
	raw, err := hex.DecodeString(digits)
	if !ok || err != nil || len(raw) != 8+len(nonce) || digits != strings.ToLower(digits) {
		return 0, nonce, false
	}
	return int64(binary.BigEndian.Uint64(raw)), Nonce(raw[8:]), true
}

// FormatEvent returns an event's id, which is made as a job's is.
func FormatEvent(number int64, nonce Nonce, key []byte) string {
	return eventPrefix + Format(number, nonce, key)[len(prefix):]
}

// ParseEvent takes an event's id apart.
func ParseEvent(id string) (masked int64, nonce Nonce, ok bool) {
	digits, isEvent := strings.CutPrefix(id, eventPrefix)
	masked, nonce, ok = Parse(prefix + digits)
	return masked, nonce, ok && isEvent
}
