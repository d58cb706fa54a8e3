package job

import (
	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
)

// notRepeatable says why a field has no place in a job that is made again and again.
var notRepeatable = map[string]string{
	"run_at":          "can't be given in a schedule, whose cron says when each job runs; use delay to run it later than its tick",
	"expires_at":      "can't be given in a schedule; use expires_in, which counts from when each job is due",
	"idempotency_key": "can't be given in a schedule: every job after the first would be dropped as a duplicate",
}

// Repeatable reports whether a schedule's job may have the field.
func Repeatable(field string) bool { return notRepeatable[field] == "" }

// deepestTemplate is how deeply a schedule's JSON body may nest. A list of schedules includes their bodies, and JSON
// libraries have limits of their own, so one deep body could keep a client from reading the whole page.
const deepestTemplate = 64

// ReadTemplate reads the members of a schedule's "job".
func ReadTemplate(members []input.Value, maxBody int) (*Spec, error) {
	for _, member := range members {
		if reason, refused := notRepeatable[member.Key]; refused && !member.Null() {
			return nil, member.Errorf("%s", reason)
		}
		if member.Key == "body" && member.Depth() > deepestTemplate {
			return nil, member.Errorf("is nested more than %d deep, which is the most in a schedule; "+
				"give it as body_text, with content_type application/json", deepestTemplate)
		}
	}
	spec := &Spec{}
	err := spec.read(Fields, members, maxBody)
	if problem.KindOf(err) == problem.TooLarge {
		return nil, problem.TooLarge.Errorf("job.%v", err)
	}
	return spec, err
}
