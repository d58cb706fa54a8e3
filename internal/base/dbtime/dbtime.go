// Package dbtime gives readings of the database's clock a type of their own.
//
// The database and a process may disagree about the time by any amount. Due times and outages go by the database's clock,
// and timers by the process's. With two types, the compiler refuses to compare one with the other.
package dbtime

import (
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// Time is an instant by the database's clock. The zero value is none.
type Time struct{ t time.Time }

// Of says that t is by the database's clock.
func Of(t time.Time) Time { return Time{t} }

// Std returns t for code that knows only one clock.
func (t Time) Std() time.Time { return t.t }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return Time{t.t.Add(d)} }

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return t.t.Sub(u.t) }

// Before reports whether t is earlier than u.
func (t Time) Before(u Time) bool { return t.t.Before(u.t) }

// After reports whether t is later than u.
func (t Time) After(u Time) bool { return t.t.After(u.t) }

// Equal reports whether t and u are the same instant.
func (t Time) Equal(u Time) bool { return t.t.Equal(u.t) }

// Compare returns -1, 0 or 1 as t is before, at or after u.
func (t Time) Compare(u Time) int { return t.t.Compare(u.t) }

// IsZero reports whether t is no time.
func (t Time) IsZero() bool { return t.t.IsZero() }

func (t Time) String() string { return t.t.String() }

// Later returns the later of two times.
func Later(t, u Time) Time {
	if t.After(u) {
		return t
	}
	return u
}

// MarshalText writes RFC 3339.
func (t Time) MarshalText() ([]byte, error) { return t.t.MarshalText() }

// UnmarshalText reads RFC 3339.
func (t *Time) UnmarshalText(text []byte) error { return t.t.UnmarshalText(text) }

// ScanTimestamptz lets pgx read a Time. Null is the zero value.
func (t *Time) ScanTimestamptz(value pgtype.Timestamptz) error {
	if value.InfinityModifier != pgtype.Finite {
		return errors.New("the time is infinite")
	}
	t.t = value.Time
	return nil
}
