// Command sluice runs Sluice on a developer's machine, and migrates its schema.
package main

import "github.com/sluice/sluice/internal/program"

func main() { program.Main(program.CLI) }
