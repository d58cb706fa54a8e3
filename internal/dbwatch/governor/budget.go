package governor

import (
	"maps"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/dbwatch/sqltag"
)

// Budget is a budget as the API shows it.
type Budget struct {
	Name string `json:"name"`
	// Spelling is Name as it was first put, if that had capitals.
	Spelling string `json:"spelling,omitempty"`
	Settings
	// Owner is who declared it.
	Owner  *string `json:"owner"`
	Status Status  `json:"status"`
	// Version changes with its settings and its owner.
	Version string `json:"-"`

	// spelled is how its name must be written to replace it, or empty if that is not known.
	spelled string
}

// Settings are what a user chooses. At least one of the two limits is set.
type Settings struct {
	Match         Match           `json:"match"`
	MaxConcurrent *int            `json:"max_concurrent"`
	MaxDuration   *input.Duration `json:"max_duration"`
	Mode          string          `json:"mode"`
}

// The modes.
const (
	Warn    = "warn"
	Enforce = "enforce"
)

// Match picks sessions by all of its parts that are set, which is at least one.
type Match struct {
	Tags            sqltag.Tags `json:"tags,omitempty"`
	ApplicationName string      `json:"application_name,omitempty"`
	Role            string      `json:"role,omitempty"`
}

// Equal reports whether two matches are the same.
func (m Match) Equal(other Match) bool {
	return m.ApplicationName == other.ApplicationName && m.Role == other.Role && maps.Equal(m.Tags, other.Tags)
}

const (
	// mostPlaces must fit in a budget's run of advisory locks.
	mostPlaces = 1000
	mostTags   = 16
	longestTag = 255
	// longestName is where PostgreSQL cuts a role's or an application's name.
	longestName = 63
)

func ignored(*Budget, input.Value) error { return nil }

var budgetFields = skipNulls(input.Fields[Budget]{
	"match": func(b *Budget, v input.Value) error {
		members, err := v.Members()
		if err != nil {
			return err
		}
		return matchFields.Read(&b.Match, members)
	},
	"max_concurrent": func(b *Budget, v input.Value) error {
		n, err := v.IntBetween(1, mostPlaces)
		b.MaxConcurrent = &n
		return err
	},
	"max_duration": func(b *Budget, v input.Value) error {
		d, err := v.DurationBetween(time.Second, 30*input.Day)
		b.MaxDuration = new(input.Duration(time.Duration(d).Round(time.Millisecond)))
		return err
	},
	"mode": func(b *Budget, v input.Value) error {
		text, err := v.Text()
		if b.Mode = strings.ToLower(text); err == nil && b.Mode != Warn && b.Mode != Enforce {
			return v.Errorf(`%s is not "warn" or "enforce"`, problem.Quote(text))
		}
		return err
	},

	// This is for editors.
	"$schema": ignored,
	// These let what a GET answered be put back.
	"name": func(b *Budget, v input.Value) error {
		given, err := v.Text()
		if err != nil {
			return err
		}
		if name, err := target.ParsePlainName(given); err != nil || name != b.Name {
			return v.Errorf("%s is not this budget's name; a budget can't be renamed", problem.Quote(given))
		}
		return nil
	},
	"owner": ignored, "status": ignored, "spelling": ignored,
})

var matchFields = skipNulls(input.Fields[Match]{
	"tags": readTags,
	"role": func(m *Match, v input.Value) (err error) {
		m.Role, err = readServerName(v)
		return err
	},
	"application_name": func(m *Match, v input.Value) (err error) {
		m.ApplicationName, err = readServerName(v)
		if strings.ContainsFunc(m.ApplicationName, func(r rune) bool { return r < ' ' || r > '~' }) {
			return v.Errorf("PostgreSQL replaces all but printable ASCII in it; write it as pg_stat_activity shows it")
		}
		return err
	},
})

// skipNulls has null leave each field at its default.
func skipNulls[T any](fields input.Fields[T]) input.Fields[T] {
	for name, store := range fields {
		fields[name] = func(into *T, v input.Value) error {
			if v.Null() {
				return nil
			}
			return store(into, v)
		}
	}
	return fields
}

// readServerName refuses an empty name. To pass over it would widen the match.
func readServerName(v input.Value) (string, error) {
	name, err := v.Text()
	if err == nil && (name == "" || len(name) > longestName) {
		return "", v.Errorf("must have 1 to %d bytes, which is all that PostgreSQL keeps", longestName)
	}
	return name, err
}

func readTags(m *Match, v input.Value) error {
	members, err := v.Entries(mostTags)
	if err != nil {
		return err
	}
	m.Tags = sqltag.Tags{}
	for _, tag := range members {
		value, err := tag.Text()
		switch {
		case err != nil:
			return err
		case tag.Key == "" || len(tag.Key) > longestTag || strings.Contains(tag.Key, "\x00"):
			return tag.Errorf("a tag's key must have 1 to %d bytes, and no NUL", longestTag)
		case len(value) > longestTag:
			return tag.Errorf("is longer than %d bytes", longestTag)
		}
		m.Tags[tag.Key] = value
	}
	return nil
}

func readSettings(name string, fields []input.Value) (Settings, error) {
	b := Budget{Name: name, Settings: Settings{Mode: Warn}}
	switch err := budgetFields.Read(&b, fields); {
	case err != nil:
		return Settings{}, err
	case b.Match.Equal(Match{}):
		return Settings{}, problem.Invalid.Errorf(`match: needs a tag, an application_name or a role, such as {"tags": {"action": "analytics"}}`)
	case b.MaxConcurrent == nil && b.MaxDuration == nil:
		return Settings{}, problem.Invalid.Errorf("max_concurrent, max_duration: give at least one of them")
	}
	return b.Settings, nil
}
