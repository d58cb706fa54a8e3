package target

import (
	"encoding/json"
	"time"

	"github.com/sluice/sluice/internal/base/input"
)

const (
	maxRate = 1_000_000
	// longestRate bounds a rate's period, and the time that its burst takes to build up.
	longestRate = 366 * input.Day
)

// Rate lets Burst + T × Limit/Per requests start in any span T. The zero value is no limit.
type Rate struct {
	Limit int            `json:"limit"`
	Per   input.Duration `json:"per"`
	// Burst is 0 for the default, which follows the rate.
	Burst int `json:"burst,omitempty"`
}

// PerKey is the limits that each key has for itself.
type PerKey struct {
	Concurrency int  `json:"concurrency,omitempty"`
	Rate        Rate `json:"rate,omitzero"`
	Ordered     bool `json:"ordered,omitempty"`
}

// Breaker says what happens while the target is down. The zero value is off, which is written false.
type Breaker struct {
	GiveUpAfter input.Duration `json:"give_up_after"`
}

// On reports whether the target has a breaker.
func (b Breaker) On() bool { return b != Breaker{} }

// plainBreaker has no methods.
type plainBreaker Breaker

// MarshalJSON implements json.Marshaler.
func (b Breaker) MarshalJSON() ([]byte, error) {
	if !b.On() {
		return json.Marshal(false)
	}
	return json.Marshal(plainBreaker(b))
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Breaker) UnmarshalJSON(raw []byte) error {
	if string(raw) == "false" {
		*b = Breaker{}
		return nil
	}
	return json.Unmarshal(raw, (*plainBreaker)(b))
}

const defaultPer = input.Duration(time.Second)

var rateFields = input.Fields[Rate]{
	"limit": func(r *Rate, v input.Value) error { return set(&r.Limit, 0, v, intUpTo(maxRate)) },
	"per":   func(r *Rate, v input.Value) error { return set(&r.Per, defaultPer, v, durationUpTo(longestRate)) },
	"burst": func(r *Rate, v input.Value) error { return set(&r.Burst, 0, v, intUpTo(maxRate)) },
}

func (r *Rate) merge(v input.Value) error {
	if *r == (Rate{}) {
		r.Per = defaultPer
	}
	if err := mergeObject(r, Rate{}, v, rateFields); err != nil || v.Null() {
		return err
	}
	if r.Limit == 0 {
		return v.Errorf(`needs a limit, as in {"limit": 100, "per": "1s"}; write null for no rate`)
	}
	if float64(r.Burst)*float64(r.Per)/float64(r.Limit) > float64(longestRate) {
		return v.Errorf("a burst of %d would take over %s to build up; lower it", r.Burst, input.Duration(longestRate))
	}
	return nil
}

var perKeyFields = input.Fields[PerKey]{
	"concurrency": func(p *PerKey, v input.Value) error { return set(&p.Concurrency, 0, v, intUpTo(maxConcurrency)) },
	"rate":        func(p *PerKey, v input.Value) error { return p.Rate.merge(v) },
	"ordered":     func(p *PerKey, v input.Value) error { return set(&p.Ordered, false, v, input.Value.Bool) },
}

func (p *PerKey) merge(v input.Value) error {
	err := mergeObject(p, PerKey{}, v, perKeyFields)
	if err == nil && p.Ordered && p.Concurrency > 1 {
		return v.Errorf("an ordered key has one request open at a time, so its concurrency can't be %d; set that to null", p.Concurrency)
	}
	return err
}

var breakerFields = input.Fields[Breaker]{
	"give_up_after": func(b *Breaker, v input.Value) error {
		return set(&b.GiveUpAfter, defaults().Breaker.GiveUpAfter, v, func(v input.Value) (input.Duration, error) {
			return v.DurationBetween(time.Second, 365*input.Day)
		})
	},
}

func (b *Breaker) merge(v input.Value) error {
	if !b.On() {
		*b = defaults().Breaker
	}
	if on, err := v.Bool(); err == nil {
		if !on {
			*b = Breaker{}
		}
		return nil
	}
	return mergeObject(b, defaults().Breaker, v, breakerFields)
}
