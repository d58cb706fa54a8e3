package localpg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// poolerConfig takes the server's port, the pooler's and the file of users. Other roles than the superuser are
// looked up in the database. Round robin moves a client between server sessions as often as it can.
const poolerConfig = `[databases]
* = host=` + loopback + ` port=%d

[pgbouncer]
listen_addr = ` + loopback + `
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
auth_user = ` + superuser + `
pool_mode = transaction
server_round_robin = 1
server_login_retry = 1
default_pool_size = 50
max_client_conn = 500
log_connections = 0
log_disconnections = 0
`

// Pooler is a PgBouncer in transaction mode in front of a Server, for tests. It outlives the server's stops and crashes.
type Pooler struct {
	server  *Server
	port    int
	logFile string
	process *process
}

// StartPooler starts the server's one Pooler.
func (s *Server) StartPooler(ctx context.Context) (*Pooler, error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		// Debian's is not on an ordinary user's PATH.
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		return nil, errors.New("PgBouncer is not installed: " +
			"run `sudo apt-get install pgbouncer` or `brew install pgbouncer`, or put it on PATH")
	}
	pooler := &Pooler{server: s, logFile: s.dir.file("pgbouncer.log")}
	err = onFreePort(&pooler.port, "in use", func() error {
		p := s.account.command(program)
		users := p.write(s.dir.file("pgbouncer.users"), fmt.Sprintf("%q %q\n", superuser, s.password))
		p.add(p.write(s.dir.file("pgbouncer.ini"), fmt.Sprintf(poolerConfig, s.port, pooler.port, users)))
		pooler.process = p
		return p.run(ctx, pooler.logFile, pooler.ready)
	})
	if err != nil {
		return nil, fmt.Errorf("PgBouncer did not start: %w", err)
	}
	return pooler, nil
}

func (p *Pooler) ready() bool {
	text, _ := os.ReadFile(p.logFile)
	return strings.Contains(string(text), "process up")
}

// URL is Server.URL by way of the pooler.
func (p *Pooler) URL(database string) string { return p.server.urlAt(p.port, database) }

// Stop kills the pooler, which has no state to save, and waits for it. It says so if the pooler had ended by itself.
func (p *Pooler) Stop() error {
	select {
	case <-p.process.done:
		return explain(fmt.Errorf("PgBouncer ended by itself (%w)", p.process.err), p.logFile)
	default:
		_ = p.process.stop(os.Kill) // Its error is that it was killed.
		return nil
	}
}
