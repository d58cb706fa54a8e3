// Package seal encrypts the secrets that are stored, with AES-256-GCM.
//
// A sealed value is its key's id, a colon, and the nonce and the ciphertext in base64. It is bound to the row that it
// was sealed for, so one that is copied to another row does not open.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const keySize = 32

// Key is one of SLUICE_ENCRYPTION_KEYS.
type Key struct {
	// id is the same in every process that has the key, and tells nothing of it.
	id   string
	aead cipher.AEAD
}

// NewKey returns a random key, as [ParseKey] reads it.
func NewKey() string {
	key := make([]byte, keySize)
	rand.Read(key)
	return base64.StdEncoding.EncodeToString(key)
}

// ParseKey reads 32 bytes in either alphabet of base64. Its error completes a sentence about the key, and doesn't quote it.
func ParseKey(text string) (Key, error) {
	key, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(text, "=")))
	if err != nil {
		return Key{}, errors.New("is not base64")
	}
	if len(key) != keySize {
		return Key{}, fmt.Errorf("has %d bytes once its base64 is decoded, and needs %d", len(key), keySize)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return Key{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("sluice key id"))
	return Key{hex.EncodeToString(mac.Sum(nil)[:4]), aead}, err
}

// Keys are a process's. The first seals, and all open.
type Keys []Key

// IDs returns the keys' ids in order. It is never nil.
func (k Keys) IDs() []string {
	ids := make([]string, len(k))
	for i, key := range k {
		ids[i] = key.id
	}
	return ids
}

// Seal encrypts the JSON of secrets for one row. There must be a key.
func Seal[T any](k Keys, row string, secrets T) string {
	plain, _ := json.Marshal(secrets) // Secrets are made of strings and times.
	return k[0].id + ":" + base64.StdEncoding.EncodeToString(k[0].aead.Seal(nil, nil, plain, []byte(row)))
}

// Open undoes Seal. Its error is safe to show, and completes a sentence about the secrets.
func Open[T any](k Keys, row, sealed string) (secrets T, err error) {
	id, encoded, _ := strings.Cut(sealed, ":")
	at := slices.IndexFunc(k, func(key Key) bool { return key.id == id })
	if at < 0 {
		return secrets, fmt.Errorf("are sealed with the key %.8s, which is not in this process's SLUICE_ENCRYPTION_KEYS", id)
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil {
		data, err = k[at].aead.Open(nil, nil, data, []byte(row))
	}
	if err != nil || json.Unmarshal(data, &secrets) != nil {
		return secrets, errors.New("have been altered in the database, or were sealed for another row")
	}
	return secrets, nil
}
