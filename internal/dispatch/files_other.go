//go:build !unix

package dispatch

import "math"

func fileLimit() int { return math.MaxInt32 }
