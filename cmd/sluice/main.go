// Command sluice runs Sluice on a developer's machine, migrates its schema, and is the client of its API.
//
// Under the name enqueue-api or dispatcher it is that program, so that the image needs one binary.
package main

import (
	"os"
	"path/filepath"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/app"
)

func main() {
	switch filepath.Base(os.Args[0]) {
	case "enqueue-api":
		api.LimitMemory()
		app.Main(app.API)
	case "dispatcher":
		app.Main(app.Dispatcher)
	default:
		app.Main(app.CLI)
	}
}
