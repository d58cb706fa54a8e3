package console

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/dbwatch/health"
	"github.com/sluice/sluice/internal/dispatch/activity"
)

func TestAnExcerptIsTextOnlyIfItCanBeShownAsText(t *testing.T) {
	long := strings.Repeat("a", longestText-1)
	for content, want := range map[string]excerpt{
		"\n<b>é\t\r\n": {Text: "\n<b>é\t\r\n"},
		long + "é":     {Text: long, Cut: true},
		"caf\xc3":      {Text: "caf", Cut: true},
		"a\x00":        {Text: "00000000  61 00 ", Binary: true},
		"\x1b[2J":      {Text: "00000000  1b 5b 32 4a ", Binary: true},
		"\xff" + long:  {Text: "00000000  ff 61 ", Binary: true, Cut: true},
	} {
		got := excerptOf([]byte(content))
		if got.Binary {
			got.Text = got.Text[:len(want.Text)]
		}
		if got != want {
			t.Errorf("%.20q: got %.40q, binary %v, cut %v", content, got.Text, got.Binary, got.Cut)
		}
	}
}

func TestAChartLeavesGapsWhereNothingIsKnown(t *testing.T) {
	steps := []activity.Step{{Backlog: new(0.0)}, {Backlog: new(35.0)}, {}, {Backlog: new(20.0)}}
	c := newChart("Backlog", activity.Periods[0], steps, things, series{"jobs", "main", func(s activity.Step) *float64 { return s.Backlog }})
	if got, want := c.Lines[0].Stroke+", "+c.Lines[0].Dots, "M0.5 100.0L0.5 100.0L1.5 12.5, M3.5 50.0h0"; got != want ||
		c.Top != "40" || c.Empty {
		t.Errorf("got %s under %s, want %s under 40", got, c.Top, want)
	}
}

func TestACheckThatCouldNotTellIsNotCountedAsPassed(t *testing.T) {
	findings := []health.Finding{{Status: health.OK}, {Status: health.OK}, {Status: health.OK, Unchecked: true}}
	var html strings.Builder
	err := pages()["overview"].Execute(&html,
		page[overview]{Data: overviewOf(health.State{Report: health.Report{Findings: findings}, Figures: &health.Figures{}})})
	if got := html.String(); err != nil || !strings.Contains(got, "1 health check could not tell") ||
		!strings.Contains(got, "2 health checks found nothing wrong") {
		t.Errorf("got %s (%v)", got, err)
	}
}
