// Command enqueue-api serves Sluice's HTTP API.
package main

import "github.com/sluice/sluice/internal/program"

func main() { program.Main(program.API) }
