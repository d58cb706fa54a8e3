package health

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/base/human"
	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/dbwatch/governor"
)

// mostBudgets is how many budgets a check reads.
const mostBudgets = 1000

// failingSchedule is one whose ticks make no job that can be sent.
type failingSchedule struct {
	Name, Reason string
	// Refused counts its ticks that were refused in a row. It is 0 if its timetable can't be read.
	Refused int64
}

// outlivedPeriod is an unknown retention period that seems to have been longer than its default.
type outlivedPeriod struct {
	Dead      bool
	ByDefault time.Duration
}

func (p outlivedPeriod) String() string {
	name := "SLUICE_RETENTION"
	if p.Dead {
		name = "SLUICE_DEAD_RETENTION"
	}
	return fmt.Sprint(name, "=", input.Duration(p.ByDefault))
}

func (f *facts) schedules() Finding {
	if len(f.failing) == 0 {
		return found(OK, "No schedule's last tick was refused.")
	}
	advice := lines("Mend the cause. Then replay the dead job that each refused tick left, or run the schedule once. "+
		"To see the whole error:",
		forEach(f.failing, func(s failingSchedule) string { return command("sluice schedules show %s", argument(s.Name)) }))
	causes := list(f.failing, "; ", func(s failingSchedule) string {
		if s.Refused == 0 {
			return fmt.Sprintf("%s can't be read, for %s", quote(s.Name), quote(s.Reason))
		}
		return fmt.Sprintf("%s has had %s refused in a row, for %s", quote(s.Name), human.Count(s.Refused, "tick"), quote(s.Reason))
	})
	return found(Warn, fmt.Sprintf("Ticks are being lost by %s: %s.", human.Count(len(f.failing), "schedule"), causes), advice)
}

func (f *facts) budgets() Finding {
	limited := where(f.allBudgets, func(b *governor.Budget) bool { return b.Status.State == "limited" })
	if len(limited) == 0 {
		return found(OK, "No budget is limited.")
	}
	advice := forEach(limited, func(b *governor.Budget) string {
		return fmt.Sprintf("For %s: %s.", quote(b.Name), visible(*b.Status.Reason))
	})
	return found(Warn, fmt.Sprintf("The governor can't see or stop all the queries of %s: %s.",
		human.Count(len(limited), "budget"), list(limited, ", ", func(b *governor.Budget) string { return quote(b.Name) })), advice)
}

func (f *facts) storedSettings() Finding {
	detail := fmt.Sprintf("The stored settings are %v.", f.stored)
	if f.stored.Retention == nil || f.stored.DeadRetention == nil {
		detail += " The release before the upgrade stored no period, and an unknown one deletes nothing."
	}
	if len(f.outlived) == 0 {
		return found(OK, detail)
	}
	return found(Warn, detail+" Jobs have been kept for longer than the default allows, so it will not take hold by itself.",
		"Store the period that you want, or start a service with the variable. "+
			"This stores the default, which deletes the jobs that are past it:",
		command("%s sluice migrate", list(f.outlived, " ", outlivedPeriod.String)))
}
