package target

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/wire"
)

// Patience is for how long a target may fail before it is disabled. Zero stands for not set.
type Patience input.Duration

const (
	// endless is the Patience that is written false.
	endless Patience = -1
	// tenantPatience is the default for a target with a tenant.
	tenantPatience = Patience(5 * input.Day)
)

// MarshalJSON implements json.Marshaler.
func (p Patience) MarshalJSON() ([]byte, error) {
	if p == endless {
		return json.Marshal(false)
	}
	return json.Marshal(input.Duration(p))
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Patience) UnmarshalJSON(raw []byte) error {
	if string(raw) == "false" {
		*p = endless
		return nil
	}
	return json.Unmarshal(raw, (*input.Duration)(p))
}

// Schema describes it for OpenAPI.
func (Patience) Schema() wire.Schema {
	return wire.AnyOf(wire.Duration, wire.Bool.About("false turns it off."))
}

func readPatience(v input.Value) (Patience, error) {
	if string(v.Raw()) == "false" {
		return endless, nil
	}
	d, err := v.DurationBetween(time.Second, 365*input.Day)
	return Patience(d), err
}

// Failure is the news that a target with disable_after has failed.
type Failure struct {
	// Clearings is the target's, as it was at the request. Gone is set if the answer was a 410.
	Clearings int64
	Gone      bool
}

// Disable disables those of the targets for which a failure was the last straw. The attempts must have been tallied.
func (s *Store) Disable(ctx context.Context, log *slog.Logger, failures map[string]Failure) error {
	if len(failures) == 0 {
		return nil
	}
	var names []string
	var clearings []int64
	var gone []bool
	for name, f := range failures {
		names, clearings, gone = append(names, name), append(clearings, f.Clearings), append(gone, f.Gone)
	}
	const query = `select name from unnest($1::text[], $2::bigint[], $3::boolean[]) failure (name, clearings, gone)
		where sluice.disable_reason(name, clearings, gone) is not null`
	due, err := db.Select(ctx, s.Pool, pgx.RowTo[string], query, names, clearings, gone)
	if err != nil {
		return err
	}
	for _, name := range due {
		if err := s.disable(ctx, access.Admin("a dispatcher", log), name, failures[name]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) disable(ctx context.Context, by access.Caller, name string, f Failure) error {
	return access.Change{By: by, Needs: access.Operate, Name: name}.Commit(ctx, s.Pool, func(tx *access.Tx) error {
		var done bool
		err := tx.QueryRow(ctx, "select sluice.disable_target($1, $2, $3)", name, f.Clearings, f.Gone).Scan(&done)
		if err != nil || !done {
			return err
		}
		tx.Record(access.Entry{Action: "disable", Kind: noun, Name: name})
		// An outage or a hold would keep its jobs from being claimed, and so from ending.
		_, err = tx.Exec(ctx, clearSQL, name)
		return err
	})
}
