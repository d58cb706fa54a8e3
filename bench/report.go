package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// row is one line of a scenario's table. One with no bar is there for its figure alone.
type row struct{ measure, value, bar, verdict string }

func (b *bench) note(measure, format string, value float64) {
	if !math.IsNaN(value) {
		b.rows = append(b.rows, row{measure: measure, value: fmt.Sprintf(format, value)})
	}
}

func (b *bench) atLeast(measure, format string, value, bar float64) {
	b.judge(measure, format, value, "≥ ", bar, value >= bar)
}

func (b *bench) atMost(measure, format string, value, bar float64) {
	b.judge(measure, format, value, "≤ ", bar, value <= bar)
}

// judge leaves out a figure that needs a peer which was not run.
func (b *bench) judge(measure, format string, value float64, sign string, bar float64, met bool) {
	if math.IsNaN(value) {
		return
	}
	verdict := "missed"
	if met {
		verdict = "met"
	}
	b.rows = append(b.rows, row{measure, fmt.Sprintf(format, value), sign + fmt.Sprintf(format, bar), verdict})
}

func (b *bench) printTable(s scenario) {
	fmt.Fprintf(b.out, "\n### %s\n\n", s.about)
	if b.size != 1 {
		fmt.Fprintf(b.out, "At %g of the full size.\n\n", b.size)
	}
	fmt.Fprintln(b.out, "| Measure | Result | Bar | |\n|---|--:|--:|---|")
	for _, r := range b.rows {
		fmt.Fprintf(b.out, "| %s |\n", strings.Join([]string{r.measure, r.value, r.bar, r.verdict}, " | "))
	}
}

// quantile of nothing is NaN.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return sorted[int(math.Round(q*float64(len(sorted)-1)))]
}

// figures are what one run measured, by name.
type figures map[string]float64

// trial is one measurement, which is made in a rig of its own.
type trial struct {
	name string
	// peer is empty for Sluice.
	peer string
	run  func(context.Context, *rig) (figures, error)
}

// results holds each trial's runs.
type results map[string][]figures

// median is NaN for a trial that was not run.
func (r results) median(trial, figure string) float64 { return quantile(r.all(trial, figure), 0.5) }

func (r results) worst(trial, figure string) float64 { return quantile(r.all(trial, figure), 1) }

// ratio is the median, over the rounds, of a trial's figure divided by another's in the same round.
func (r results) ratio(trial, base, figure string) float64 {
	if len(r[base]) == 0 {
		return math.NaN()
	}
	ratios := r.all(trial, figure)
	for i := range ratios {
		ratios[i] /= r[base][i][figure]
	}
	return quantile(ratios, 0.5)
}

func (r results) all(trial, figure string) (values []float64) {
	for _, f := range r[trial] {
		values = append(values, f[figure])
	}
	return values
}

// alternate runs the trials in turn, again and again, so that the machine's drift falls on all alike.
func (b *bench) alternate(ctx context.Context, runs int, trials ...trial) (results, error) {
	all := results{}
	for i := range runs {
		for _, t := range trials {
			if t.peer != "" && !b.wants(t.peer) {
				continue
			}
			b.say("%s, run %d of %d", t.name, i+1, runs)
			r := &rig{bench: b}
			f, err := t.run(ctx, r)
			if err = errors.Join(err, r.close()); err != nil {
				return nil, fmt.Errorf("%s: %w", t.name, err)
			}
			b.say("  %v", f)
			all[t.name] = append(all[t.name], f)
		}
	}
	return all, nil
}

func (f figures) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, fmt.Sprintf("%s %.5g", name, f[name]))
	}
	return strings.Join(parts, ", ")
}
