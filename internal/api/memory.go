package api

import (
	"os"
	"runtime/debug"
)

// memoryLimit is above what the budgets let requests keep alive.
const memoryLimit = 384 << 20

// LimitMemory is for a process that is the API alone. Storing a large batch makes several
// copies of it, and left to itself the collector would let as much garbage gather again.
func LimitMemory() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
}
