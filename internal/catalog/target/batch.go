package target

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/wire"
)

const maxBatch = 10_000

// Batch says how many jobs share a request. With the zero value each job has a request of its own.
type Batch struct {
	MaxJobs  int            `json:"max_jobs"`
	MaxWait  input.Duration `json:"max_wait"`
	MaxBytes input.Size     `json:"max_bytes"`
}

var defaultBatch = Batch{MaxJobs: 100, MaxBytes: input.MiB}

// On reports whether the target's requests are arrays of jobs.
func (b Batch) On() bool { return b.MaxJobs > 0 }

// BatchesByKey reports whether each of the target's batches holds the jobs of one key, since keys have limits of their own.
func (s *Settings) BatchesByKey() bool { return s.Batch.On() && s.PerKey != PerKey{} }

// MixesKeys reports whether the target's batches hold the jobs of any keys.
func (s *Settings) MixesKeys() bool { return s.Batch.On() && !s.BatchesByKey() }

var batchFields = wire.Fields[Batch]{
	{Name: "max_jobs", Is: wire.Between(1, maxBatch), Doc: "100 by default.",
		Read: func(b *Batch, v input.Value) error {
			return set(&b.MaxJobs, defaultBatch.MaxJobs, v, intUpTo(maxBatch))
		}},
	{Name: "max_wait", Is: wire.Duration, Doc: "How long a job may wait for others to fill its batch, up to 1h. 0s by default.",
		Read: func(b *Batch, v input.Value) error {
			return set(&b.MaxWait, 0, v, func(v input.Value) (input.Duration, error) { return v.DurationBetween(0, time.Hour) })
		}},
	{Name: "max_bytes", Is: wire.Size, Doc: "Of a request's body, 1KiB to 32MiB. A larger job goes alone. 1MiB by default.",
		Read: func(b *Batch, v input.Value) error {
			return set(&b.MaxBytes, defaultBatch.MaxBytes, v, func(v input.Value) (input.Size, error) {
				return v.SizeBetween(input.KiB, 32*input.MiB)
			})
		}},
}

func (b *Batch) merge(v input.Value) error {
	if !b.On() {
		*b = defaultBatch
	}
	return mergeObject(b, Batch{}, v, batchFields)
}

func (e *edit) checkBatch() error {
	switch {
	case !e.Batch.On():
		return nil
	case IsAuto(e.Name):
		return problem.Invalid.Errorf("batch: each job of an automatic target has its own url; make a named target")
	case e.AllowOverrides:
		return problem.Invalid.Errorf("batch, allow_overrides: the jobs of a batch share one url and method; go without batches, or turn off allow_overrides")
	case e.Method == http.MethodGet || e.Method == http.MethodHead:
		return problem.Invalid.Errorf("batch, method: a batch is a request's body, which %s should not have; use POST", e.Method)
	}
	return nil
}
