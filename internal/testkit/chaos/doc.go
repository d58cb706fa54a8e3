// Package chaos runs Sluice's real programs under faults that a seed picks, and logs what
// the producers, the target and the API saw. Package check judges that log.
//
// Each process reaches PostgreSQL through a link of its own. So a fault on a link has a known victim,
// and a dispatcher's link can stamp each job that it carries, which tells the target who sent a request.
package chaos
