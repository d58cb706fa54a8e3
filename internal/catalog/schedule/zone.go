package schedule

import (
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/sluice/sluice/internal/base/problem"
)

var (
	// A machine's zone files include others, such as "localtime" and "right/UTC", that the next machine may lack.
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]{0,31}(/[A-Z][\w+-]{0,31}){0,2}$`)
	zoneWord = regexp.MustCompile(`[A-Za-z]+`)

	// oddWords are those in IANA's names that are not a capital and then small letters.
	// Go finds a zone only by its exact name, and has no list of them.
	oddWords = strings.Fields(`ACT CDT CET CHAT CST EDT EET EST GB GMT HST IN LHI MDT MET MST NSW NZ PDT PRC PST ROC ROK SU UCT US UTC WET
		BajaNorte BajaSur ComodRivadavia DeNoronha DumontDUrville EasterIsland McMurdo au es of`)
)

// loadZone finds an IANA zone by its name in any case, with spaces or underscores. The zone has the name as IANA spells it.
func loadZone(typed string) (*time.Location, error) {
	respelled := zoneWord.ReplaceAllStringFunc(strings.Join(strings.Fields(typed), "_"), spellZoneWord)
	// A zone that is newer than oddWords is still found as typed.
	for _, name := range []string{respelled, typed} {
		if zoneName.MatchString(name) && name != "Local" {
			if zone, err := time.LoadLocation(name); err == nil {
				return zone, nil
			}
		}
	}
	return nil, problem.Invalid.Errorf(`timezone: %s is not an IANA time zone; write it as "Europe/Oslo" or "UTC"`, problem.Quote(typed))
}

func spellZoneWord(word string) string {
	for _, odd := range oddWords {
		if strings.EqualFold(word, odd) {
			return odd
		}
	}
	return strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
}
