package catalog

import "github.com/sluice/sluice/internal/base/seal"

// SealedHeaders are the values of the headers of a schedule's jobs. They open only for a job of their target.
type SealedHeaders struct{ Schedule, Target, Sealed string }

func (h SealedHeaders) row() string { return "schedule " + h.Schedule + " of target " + h.Target }

// Seal returns what to store as Sealed.
func (h SealedHeaders) Seal(keys seal.Keys, headers map[string]string) string {
	return seal.Seal(keys, h.row(), headers)
}

// Open returns the headers.
func (h SealedHeaders) Open(keys seal.Keys) (map[string]string, error) {
	return seal.Open[map[string]string](keys, h.row(), h.Sealed)
}

// WithValues returns the names of headers, each with the same value.
func WithValues(headers map[string]string, value string) map[string]string {
	names := make(map[string]string, len(headers))
	for name := range headers {
		names[name] = value
	}
	return names
}
