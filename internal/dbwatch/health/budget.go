package health

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/dbwatch/governor"
	"github.com/sluice/sluice/internal/dbwatch/sqltag"
)

var budgetName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)

// budget is the body of PUT /v1/budgets/{name}.
type budget struct {
	Match         governor.Match `json:"match"`
	MaxConcurrent int            `json:"max_concurrent"`
	Mode          string         `json:"mode"`
}

// budgetAdvice gives the budget that lets these sessions, oldest first, run only one at a time. An application's name,
// a role or a tag such as its framework may cover all its queries, and to enforce that would stop it. So such a budget only warns.
func budgetAdvice(sessions []Holder) string {
	oldest := sessions[0]
	b, name := budget{MaxConcurrent: 1, Mode: governor.Warn}, "reports"
	tags, whole := sharedTags(sessions)
	switch {
	case len(tags) > 0:
		b.Match.Tags = tags
		if whole || tags["action"] != "" {
			b.Mode = governor.Enforce
		}
		if budgetName.MatchString(tags["action"]) {
			name = tags["action"]
		}
	case oldest.Application != "" && pastable(oldest.Application):
		b.Match.ApplicationName = oldest.Application
	case pastable(oldest.Role):
		b.Match.Role = oldest.Role
	default:
		return "Tag these queries, as in /*action='reports'*/, and check again for the budget that lets only one run at a time."
	}
	body, _ := json.Marshal(b) // Text and numbers can't fail.
	advice := lines("A timeout can't stop this. Create a budget that lets one run at a time, and have those that it cancels try again:",
		command(`curl -X PUT "$SLUICE_URL/v1/budgets/%s" -H "Authorization: Bearer $SLUICE_TOKEN" `+
			`-H 'Content-Type: application/json' -d '%s'`, name, strings.ReplaceAll(string(body), "'", `\u0027`)))
	if b.Mode == governor.Warn {
		return lines(advice, "That budget only reports, because it may match other queries too. "+
			`If it matches none, change its mode to "enforce". `+
			"Otherwise put a tag such as /*action='reports'*/ at the start of these, and match that.")
	}
	return advice
}

// sharedTags returns the tags that the oldest session shares with those most like it, and whether that is all of its tags.
func sharedTags(sessions []Holder) (shared sqltag.Tags, whole bool) {
	own := sessions[0].tags()
	for _, other := range sessions[1:] {
		common, theirs := maps.Clone(own), other.tags()
		maps.DeleteFunc(common, func(key, value string) bool { return !theirs.Has(sqltag.Tags{key: value}) })
		if len(common) > len(shared) {
			shared = common
		}
	}
	if shared == nil {
		shared = maps.Clone(own)
	}
	maps.DeleteFunc(shared, func(key, value string) bool { return !pastable(key) || !pastable(value) })
	keys := slices.Sorted(maps.Keys(shared))
	for _, key := range keys[len(first(keys)):] {
		delete(shared, key)
	}
	return shared, len(shared) == len(own)
}
