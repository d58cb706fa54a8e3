package localpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

const (
	loopback = "127.0.0.1"
	// portTaken is what the server logs when it cannot bind. Its exit status does not tell.
	portTaken = "could not create any TCP/IP sockets"
)

// create makes the cluster under another name and then renames it, so one that was cut short is never used.
func (s *Server) create(ctx context.Context) error {
	program, password := "initdb", rand.Text()
	if s.primary != nil {
		program, password = "pg_basebackup", s.primary.password
	}
	p, err := s.command(ctx, program)
	if err != nil {
		return err
	}
	staging := s.dir.file("data.new")
	p.err = errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o700), s.account.give(staging))
	p.add("--pgdata", p.pass(staging))
	passwordFile := p.write(s.dir.passwordFile(), password)
	if s.primary != nil {
		p.add("--dbname", s.primary.URL(""), "--write-recovery-conf", "--checkpoint=fast")
	} else {
		p.add("--encoding=UTF8", "--locale=C", "--no-instructions")
		p.add("--auth=scram-sha-256", "--username", superuser, "--pwfile", passwordFile)
	}
	if s.settings["fsync"] == "off" {
		p.add("--no-sync")
	}
	fmt.Fprintf(s.progress, "Creating a PostgreSQL database in %s\n", s.dir)
	if err := p.run(ctx, s.dir.logFile(), nil); err != nil {
		return fmt.Errorf("%s failed: %w", program, err)
	}
	return os.Rename(staging, s.dir.data())
}

// launch starts the postmaster and waits until it accepts connections.
func (s *Server) launch(ctx context.Context) error {
	p, err := s.command(ctx, "postgres")
	if err != nil {
		return err
	}
	// The last -D counts. The first is how runningPostmaster, and a person, know whose server this is.
	p.add("-D", s.dir.data(), "-D", p.pass(s.dir.data()))
	for name, value := range s.settings {
		p.add("-c", name+"="+value)
	}
	// These come last, so they win.
	p.add("-h", loopback, "-p", strconv.Itoa(s.port), "-k", "")
	if err := p.run(ctx, s.dir.logFile(), s.dir.postmasterReady); err != nil {
		return fmt.Errorf("PostgreSQL did not start: %w", err)
	}
	s.postmaster = p
	return nil
}

// onFreePort sets port and calls launch. It tries again if another program takes the port before
// launch can bind it, which the text taken in the error tells.
func onFreePort(port *int, taken string, launch func() error) error {
	for try := 1; ; try++ {
		l, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
		if err != nil {
			return fmt.Errorf("find a free port for PostgreSQL: %w", err)
		}
		*port = l.Addr().(*net.TCPAddr).Port
		l.Close()
		err = launch()
		if err == nil || try == 3 || !strings.Contains(err.Error(), taken) {
			return err
		}
	}
}
