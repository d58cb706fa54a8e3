// Package sql holds Sluice's database schema.
//
// The files in migrations/ are applied in order and never undone. A released one
// is never edited, and a new one must leave the previous release working. One that
// can't do so says which programs it shuts out, with a line such as
//
//	-- oldest program: 7
//
// after which a program that knows fewer than 7 migrations refuses to start.
//
// schema.sql shows their result as one file. To write it anew, run
//
//	go test ./sql -update
package sql

import "embed"

// Migrations holds migrations/NNNN_name.sql, numbered from 1.
//
//go:embed migrations/*.sql
var Migrations embed.FS
