package catalog

import (
	"context"

	"github.com/sluice/sluice/internal/base/seal"
)

// ResealBatch is how many rows a Resealer takes at once.
const ResealBatch = 200

// Resealing is a pass over the secrets of one kind.
type Resealing struct {
	// From is the id of the key that they are sealed with, or empty for those in the clear. With no key in To, they are stored in the clear.
	From string
	To   seal.Keys
	// After is the Resealer's place. Seen and Done count the rows that its last call has locked, and has rewritten.
	After      string
	Seen, Done int
}

// Resealer takes the next step of a pass. It passes over rows that are locked, or that don't open.
type Resealer func(context.Context, Tx, *Resealing) error
