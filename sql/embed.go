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
// functions/ has a file for each function, with any trigger that calls it. Edit these in place. They are
// run after the migrations, in the same transaction and in the order of their names. So a migration can't
// call one, and a body in standard SQL, which is resolved at once, can call only those that come before it.
// A rollback leaves the newer functions installed, so the previous release's calls must keep working.
//
// schema.sql shows the result as one file. functions/version has a number that rises with every change
// of the functions, so that a program replaces only older ones. To write both anew, run
//
//	go test ./sql -update
package sql

import "embed"

// Migrations holds migrations/NNNN_name.sql, numbered from 1, and functions/.
//
//go:embed migrations/*.sql functions/*.sql functions/version
var Migrations embed.FS
