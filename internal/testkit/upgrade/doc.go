// Package upgrade is tests alone. They load a database that an earlier release filled, migrate it with
// today's programs, and look for all that the earlier release's API showed and its dispatcher would have sent.
//
// The script testdata/record makes the dump and the recording from that release's commit.
package upgrade
