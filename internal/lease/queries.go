package lease

import (
	_ "embed"

	"github.com/sluice/sluice/internal/db"
)

var (
	//go:embed sql/alarm_span.sql
	alarmSpanSQL string
	//go:embed sql/alarms.sql
	alarmsSQL string
	//go:embed sql/realarm.sql
	realarmSQL string
	//go:embed sql/park.sql
	parkSQL string
	//go:embed sql/parked.sql
	parkedSQL string
	//go:embed sql/claim.sql
	claimSQL string
	//go:embed sql/claim_heads.sql
	claimHeadsSQL string
	//go:embed sql/claim_newest.sql
	claimNewestSQL string
	//go:embed sql/claim_runs.sql
	claimRunsSQL string
	//go:embed sql/claim_sample.sql
	claimSampleSQL string
	//go:embed sql/evict.sql
	evictSQL string
	//go:embed sql/finish.sql
	finishSQL string
	//go:embed sql/refuse.sql
	refuseSQL string
	//go:embed sql/give_up.sql
	giveUpSQL string
	//go:embed sql/heed_cancels.sql
	heedCancelsSQL string
	//go:embed sql/lanes.sql
	lanesSQL string
	//go:embed sql/fleet.sql
	fleetSQL string
	//go:embed sql/lapse.sql
	lapseSQL string
	//go:embed sql/ledgers.sql
	ledgersSQL string
	//go:embed sql/marks.sql
	marksSQL string
	//go:embed sql/payloads.sql
	payloadsSQL string
	//go:embed sql/poll.sql
	pollSQL string
	//go:embed sql/prune.sql
	pruneSQL string
	//go:embed sql/prune_marks.sql
	pruneMarksSQL string
	//go:embed sql/write_stats.sql
	writeStatsSQL string
	//go:embed sql/recover.sql
	recoverSQL string
	//go:embed sql/release_strays.sql
	releaseStraysSQL string
	//go:embed sql/remaining.sql
	remainingSQL string
	//go:embed sql/renew.sql
	renewSQL string
	//go:embed sql/requeue.sql
	requeueSQL string
	//go:embed sql/write_ledgers.sql
	writeLedgersSQL string
	//go:embed sql/write_marks.sql
	writeMarksSQL string
	//go:embed sql/write_tallies.sql
	writeTalliesSQL string
	//go:embed sql/fold_tallies.sql
	foldTalliesSQL string
	//go:embed sql/begin_census.sql
	beginCensusSQL string
	//go:embed sql/census.sql
	censusSQL string
	//go:embed sql/store_census.sql
	storeCensusSQL string
)

// These statements have named parameters.
var (
	claimQuery       = db.NewQuery[claim](claimSQL)
	remainingQuery   = db.NewQuery[claim](remainingSQL)
	claimHeadsQuery  = db.NewQuery[headClaim](claimHeadsSQL)
	claimRunsQuery   = db.NewQuery[headClaim](claimRunsSQL)
	claimSampleQuery = db.NewQuery[sampleArgs](claimSampleSQL)
	claimNewestQuery = db.NewQuery[newestArgs](claimNewestSQL)
	censusQuery      = db.NewQuery[censusArgs](censusSQL)
	finishQuery      = db.NewQuery[outcomeArgs](finishSQL)
	requeueQuery     = db.NewQuery[outcomeArgs](requeueSQL)
	parkQuery        = db.NewQuery[outcomeArgs](parkSQL)
	writeStatsQuery  = db.NewQuery[statsArgs](writeStatsSQL)
)
