// Command enqueue-api serves Sluice's HTTP API.
package main

import (
	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/program"
)

func main() {
	api.LimitMemory()
	program.Main(program.API)
}
