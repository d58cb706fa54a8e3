// Command enqueue-api serves Sluice's HTTP API.
package main

import (
	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/app"
)

func main() {
	api.LimitMemory()
	app.Main(app.API)
}
