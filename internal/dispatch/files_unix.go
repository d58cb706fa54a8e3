//go:build unix

package dispatch

import (
	"math"
	"syscall"
)

// fileLimit is how many files the process may have open. Go has raised that as far as it can.
func fileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
