package job

import (
	"cmp"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/target"
)

// CheckScope refuses a job for the named target if that, or the target of a callback, is beyond the caller's scope.
// A parent needs no check: it gives no rights, and each caller sees only those of a job's relatives that are in its scope.
func (s *Spec) CheckScope(by access.Caller, name string) error {
	field := "target"
	if !s.Target.Valid {
		field = "url"
	}
	return cmp.Or(by.CheckReference(field, name),
		by.CheckReference("on_success", catalog.Fold(s.OnSuccess.String)), by.CheckReference("on_dead", catalog.Fold(s.OnDead.String)))
}

// admit checks the jobs against the caller, before the database can tell it anything of their targets or idempotency keys.
func (r *Request) admit(by access.Caller) error {
	if err := by.Check(access.Enqueue, ""); err != nil || by.Scope() == nil {
		return err
	}
	for i := range r.Jobs {
		s := &r.Jobs[i]
		s.enqueuedBy = Text(by.Token())
		if r.events {
			if err := by.CheckReference("topic", s.Topic.String); err != nil {
				return r.at(i+1, err)
			}
			continue
		}
		name := catalog.Fold(s.Target.String)
		if !s.Target.Valid {
			name = target.AutoName(s.URL.String)
			s.checkedTarget = pgtype.Text{String: name, Valid: true}
		}
		if err := s.CheckScope(by, name); err != nil {
			return r.at(i+1, err)
		}
	}
	return nil
}
