package db

import (
	"errors"
	"regexp"

	"github.com/jackc/pgx/v5/pgconn"
)

// Fault is a state of the database that keeps it from storing, in words that quote nothing and so are safe to show.
type Fault struct {
	// Cause is a clause, and Cure a sentence.
	Cause, Cure string
}

var (
	diskFull = Fault{"the database's disk is full",
		"Give it more disk, or remove what fills it: a replication slot that keeps old WAL, logs or temporary files. " +
			"A shorter SLUICE_RETENTION frees room in Sluice's tables."}
	noConnection = Fault{"the database has no free connection",
		"Close idle connections, lower SLUICE_DB_CONNECTIONS, or raise max_connections, the role's limit or the pooler's."}
	isReadOnly = Fault{"the database is read-only",
		"Point DATABASE_URL at the primary, or find out why default_transaction_read_only is on; some hosts set it when the disk is full."}
	outOfIDs = Fault{"the database refuses writes to avoid a wraparound of its transaction ids",
		"End any old transaction or replication slot, and run vacuum in each database as a superuser."}
	unanswered = Fault{"the database did not answer in time",
		"Look at its load and its disk, and see that a standby that synchronous_standby_names asks for is running."}

	// faults are by SQLSTATE, or by its class.
	faults = map[string]Fault{
		"53100": diskFull,
		"53200": {"the database is out of memory", "Give it more. If its log says shared memory, raise max_locks_per_transaction."},
		"53300": noConnection,
		"53":    {"the database has reached a limit on its resources", "Its log names the limit. A managed one may have used up its plan."},
		"57P03": {"the database is starting, stopping or recovering", "Wait for it. Its log says how far it has come."},
		"58":    {"the database can't read or write its files", "Its log has the error. Look at its disk."},
		"XX001": {"the database's data is damaged", "Its log names the table. Restore it from a backup."},
		"XX002": {"an index of the database is damaged", "Its log names the index. Rebuild it with reindex."},
	}

	// poolerFull is how PgBouncer says that it has no room, under the code that it gives every error.
	poolerFull = regexp.MustCompile(`no more connections allowed|query_wait_timeout|too many clients|connection slots`)
)

// FaultOf returns the fault that the server has reported in err, if it is one.
func FaultOf(err error) (Fault, bool) {
	server, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		return Fault{}, false
	case Unwritable(err):
		return isReadOnly, true
	case server.Code == protocolViolation && poolerFull.MatchString(server.Message):
		return noConnection, true
	case server.Code == "54000" && server.Routine == "GetNewTransactionId":
		return outOfIDs, true
	}
	if fault, ok := faults[server.Code]; ok {
		return fault, true
	}
	fault, ok := faults[server.Code[:min(2, len(server.Code))]]
	return fault, ok
}

// Cause says, as a clause that is safe to show, why the database was [Unavailable] or [LockTimedOut].
func Cause(err error) string {
	if fault, ok := FaultOf(err); ok {
		return fault.Cause
	}
	if LockTimedOut(err) {
		return unanswered.Cause + ", because another transaction holds a lock"
	}
	return unanswered.Cause
}
