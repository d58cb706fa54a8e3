package target

import (
	"encoding/json"
	"time"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/wire"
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
	Rate        Rate `json:"rate,omitzero" ref:"Rate"`
	Ordered     bool `json:"ordered,omitempty"`
}

// Breaker says what happens while the target is down. The zero value is off, which is written false.
type Breaker struct {
	GiveUpAfter input.Duration `json:"give_up_after"`
}

// On reports whether the target has a breaker.
func (b Breaker) On() bool { return b != Breaker{} }

// plainBreaker is Breaker without its JSON methods, which would otherwise call themselves.
type plainBreaker Breaker

// MarshalJSON implements json.Marshaler.
func (b Breaker) MarshalJSON() ([]byte, error) {
	if !b.On() {
		return json.Marshal(false)
	}
	return json.Marshal(plainBreaker(b))
}

// Schema describes it for OpenAPI.
func (Breaker) Schema() wire.Schema {
	return wire.AnyOf(wire.Schema{Type: wire.Bool.Type, Const: []byte("false")}, wire.Of[plainBreaker]())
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

var rateFields = wire.Fields[Rate]{
	{Name: "limit", Is: wire.Between(1, maxRate), Doc: "A new rate needs it.",
		Read: func(r *Rate, v input.Value) error { return set(&r.Limit, 0, v, intUpTo(maxRate)) }},
	{Name: "per", Is: wire.Duration, Doc: "1ms to 366d. 1s by default.",
		Read: func(r *Rate, v input.Value) error { return set(&r.Per, defaultPer, v, durationUpTo(longestRate)) }},
	{Name: "burst", Is: wire.Between(1, maxRate), Doc: "By default 20 ms of the rate, and at least 1.",
		Read: func(r *Rate, v input.Value) error { return set(&r.Burst, 0, v, intUpTo(maxRate)) }},
}

var rateSchema = rateFields.Object().About("In any span T, at most burst + T × limit / per requests start.").Named("RateSettings")

func (r *Rate) merge(v input.Value) error {
	if *r == (Rate{}) {
		r.Per = defaultPer
	}
	err := mergeObject(r, Rate{}, v, rateFields)
	if err != nil || v.Null() {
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

var perKeyFields = wire.Fields[PerKey]{
	{Name: "concurrency", Is: wire.Between(1, maxConcurrency),
		Read: func(p *PerKey, v input.Value) error { return set(&p.Concurrency, 0, v, intUpTo(maxConcurrency)) }},
	{Name: "rate", Is: rateSchema, Read: func(p *PerKey, v input.Value) error { return p.Rate.merge(v) }},
	{Name: "ordered", Is: wire.Bool, Doc: "One job of a key at a time, in the order enqueued.",
		Read: func(p *PerKey, v input.Value) error { return set(&p.Ordered, false, v, input.Value.Bool) }},
}

func (p *PerKey) merge(v input.Value) error {
	err := mergeObject(p, PerKey{}, v, perKeyFields)
	if err == nil && p.Ordered && p.Concurrency > 1 {
		return v.Errorf("an ordered key has one request open at a time, so its concurrency can't be %d; set that to null", p.Concurrency)
	}
	return err
}

var breakerFields = wire.Fields[Breaker]{
	{Name: "give_up_after", Is: wire.Duration, Doc: "How long jobs wait while the target is down, 1s to 365d. 3d by default.",
		Read: func(b *Breaker, v input.Value) error {
			return set(&b.GiveUpAfter, defaults().Breaker.GiveUpAfter, v, func(v input.Value) (input.Duration, error) {
				return v.DurationBetween(time.Second, 365*input.Day)
			})
		}},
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
