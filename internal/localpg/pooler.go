package localpg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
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
	process *process
}

// StartPooler starts the server's one Pooler.
func (s *Server) StartPooler(ctx context.Context) (*Pooler, error) {
	program, err := findPooler()
	if err != nil {
		return nil, err
	}
	p := &Pooler{server: s}
	if err := onFreePort(&p.port, "in use", func() error { return p.launch(ctx, program) }); err != nil {
		return nil, err
	}
	return p, nil
}

func findPooler() (string, error) {
	// Debian's is not on an ordinary user's PATH.
	for _, name := range []string{"pgbouncer", "/usr/sbin/pgbouncer"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("PgBouncer is not installed: run `sudo apt-get install pgbouncer` or `brew install pgbouncer`, or put it on PATH")
}

func (p *Pooler) launch(ctx context.Context, program string) (err error) {
	s := p.server
	config, users, log := s.dir.file("pgbouncer.ini"), s.dir.file("pgbouncer.users"), s.dir.file("pgbouncer.log")
	cmd := exec.Command(program)
	defer closeInherited(cmd)
	if users, err = p.hand(cmd, users, fmt.Sprintf("%q %q\n", superuser, s.password)); err != nil {
		return err
	}
	if config, err = p.hand(cmd, config, fmt.Sprintf(poolerConfig, s.port, p.port, users)); err != nil {
		return err
	}
	cmd.Args = append(cmd.Args, config)
	if p.process, err = s.account.run(cmd, log); err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), p.Stop())
		case <-p.process.done:
			text, _ := os.ReadFile(log)
			return fmt.Errorf("PgBouncer did not start: %s", text)
		case <-time.After(pollInterval):
		}
		if text, _ := os.ReadFile(log); strings.Contains(string(text), "process up") {
			return nil
		}
	}
}

// hand writes a file for cmd, and returns the path by which cmd can read it.
func (p *Pooler) hand(cmd *exec.Cmd, path, content string) (string, error) {
	a := p.server.account
	if err := errors.Join(os.WriteFile(path, []byte(content), 0o600), a.give(path)); err != nil {
		return "", err
	}
	return a.pass(cmd, path)
}

// URL is Server.URL by way of the pooler.
func (p *Pooler) URL(database string) string { return p.server.urlAt(p.port, database) }

// Stop kills the pooler, which has no state to save, and waits for it. It says so if the pooler had ended by itself.
func (p *Pooler) Stop() error {
	select {
	case <-p.process.done:
		text, _ := os.ReadFile(p.server.dir.file("pgbouncer.log"))
		return fmt.Errorf("PgBouncer ended by itself (%w): %s", p.process.err, text[max(0, len(text)-500):])
	default:
		_ = p.process.stop(os.Kill) // Its error is that it was killed.
		return nil
	}
}
