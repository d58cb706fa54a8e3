package main

import (
	"context"
	"time"
)

const milliseconds = "%.2f ms"

func steadyScenario(ctx context.Context, b *bench) error {
	s := &stream{engine: new(sluice), rate: 3000, batch: 10, length: b.duration(5 * time.Minute), snapshot: reader}
	r, err := b.alternate(ctx, 1, s.trial("Sluice", "", 5))
	if err != nil {
		return err
	}
	b.note("Rate offered", perSecond, r.median("Sluice", "offered"))
	b.atMost("Largest backlog", "%.0f jobs", r.median("Sluice", "backlog"), float64(s.rate))
	b.note("Backlog at the end", "%.0f jobs", r.median("Sluice", "left"))
	b.note("Median claim, first minute", milliseconds, r.median("Sluice", "first claim"))
	b.note("Median claim, last minute", milliseconds, r.median("Sluice", "last claim"))
	b.atMost("Last / first", "%.2f×", r.median("Sluice", "last claim")/r.median("Sluice", "first claim"), 1.25)
	return nil
}

func reportsScenario(ctx context.Context, b *bench) error {
	var trials []trial
	streams := map[string]*stream{}
	add := func(name, peer string, e engine) {
		streams[name] = &stream{engine: e, rate: 800, batch: 1, work: 10 * time.Millisecond,
			length: b.duration(15 * time.Minute), report: b.duration(2 * time.Minute)}
		trials = append(trials, streams[name].trial(name, peer, 15))
	}
	add("Sluice", "", new(sluice))
	add("River", "river", new(riverQueue))
	add("Textbook", "textbook", bestTextbook())
	r, err := b.alternate(ctx, 1, trials...)
	if err != nil {
		return err
	}
	b.atMost("Sluice: largest backlog", "%.0f jobs", r.median("Sluice", "backlog"), 800)
	b.atMost("Sluice: median claim, worst minute", milliseconds, r.median("Sluice", "worst claim"), 1)

	claims, backlogs := panel{title: "Median claim (ms)"}, panel{title: "Largest backlog (jobs)"}
	for _, t := range trials {
		if t.peer != "" {
			b.note(t.name+": largest backlog", "%.0f jobs", r.median(t.name, "backlog"))
			b.note(t.name+": median claim, worst minute", milliseconds, r.median(t.name, "worst claim"))
		}
		b.note(t.name+": median claim, last minute", milliseconds, r.median(t.name, "last claim"))
		b.note(t.name+": rate offered", perSecond, r.median(t.name, "offered"))
		claim, backlog := line{name: t.name}, line{name: t.name}
		for i, sample := range streams[t.name].samples {
			claim.add(sample.minute, streams[t.name].claim(i, i+1))
			backlog.add(sample.minute, sample.backlog)
		}
		claims.lines, backlogs.lines = append(claims.lines, claim), append(backlogs.lines, backlog)
	}
	return b.plotLines("reports.svg", "800 jobs/s beside three staggered 120 s queries", claims, backlogs)
}
