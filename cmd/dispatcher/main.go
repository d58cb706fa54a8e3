// Command dispatcher claims jobs, pushes them to their targets and records the outcomes. Run any number.
package main

import "github.com/sluice/sluice/internal/app"

func main() { app.Main(app.Dispatcher) }
