package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/catalog/schedule"
	"github.com/sluice/sluice/internal/catalog/target"
)

const runsShown = 3

type scheduleView struct {
	*schedule.Schedule
	Target, URL string
	Runs        []time.Time
	State       string
}

type schedulesView struct {
	Schedules []scheduleView
	Paging    paging
}

func (s *console) showSchedules(c echo.Context) error {
	after, err := nameAfter(c)
	if err != nil {
		return err
	}
	found, more, err := schedule.List(c.Request().Context(), s.Pool, after, pageSize)
	if err != nil {
		return err
	}
	var v schedulesView
	for _, one := range found {
		var job struct{ Target, URL string }
		_ = json.Unmarshal(one.Job, &job) // A body may nest deeper than this reads. The rest of the row is still of use.
		v.Schedules = append(v.Schedules, scheduleView{one, job.Target, job.URL, one.Upcoming(runsShown), one.State(time.Now())})
	}
	var next string
	if more {
		next = found[len(found)-1].Name
	}
	v.Paging = pagingBy(c, "after", next)
	return render(s, c, "schedules", frame{Title: "Schedules", Section: "Schedules", Live: true}, v)
}

func (s *console) pauseSchedule(paused bool) func(echo.Context) (outcome, error) {
	notice := map[bool]string{true: "The schedule %s is paused.", false: "The schedule %s runs again from now."}[paused]
	return func(c echo.Context) (outcome, error) {
		ctx := c.Request().Context()
		name, err := target.ParsePlainName(param(c, "name"))
		if err != nil {
			return outcome{}, err
		}
		err = target.BetweenDocuments(ctx, s.Pool, func(tx pgx.Tx) error {
			_, err := schedule.SetPaused(ctx, tx, name, paused)
			return err
		})
		return outcome{cmp.Or(posted(c, "back"), Prefix+"/schedules"), fmt.Sprintf(notice, name)}, err
	}
}
