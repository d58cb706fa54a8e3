package localpg

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	loopback     = "127.0.0.1"
	pollInterval = 5 * time.Millisecond
	// portTaken is what the server logs when it cannot bind. Its exit status does not tell.
	portTaken = "could not create any TCP/IP sockets"
)

// onFreePort sets port and calls launch. It tries again if another program takes the port before
// launch can bind it, which the text taken in the error tells.
func onFreePort(port *int, taken string, launch func() error) (err error) {
	for range 3 {
		if *port, err = freePort(); err != nil {
			return err
		}
		err = launch()
		if err == nil || !strings.Contains(err.Error(), taken) {
			break
		}
	}
	return err
}

func freePort() (int, error) {
	l, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return 0, fmt.Errorf("find a free port for PostgreSQL: %w", err)
	}
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port, nil
}

// launch starts the postmaster and waits until it accepts connections.
func (s *Server) launch(ctx context.Context) error {
	lock, err := s.clearLeftovers(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()

	cmd, err := s.command(lock, "postgres")
	if err != nil {
		return err
	}
	defer closeInherited(cmd)
	data, err := s.account.pass(cmd, s.dir.data())
	if err != nil {
		return err
	}
	// The last -D counts. The first is how runningPostmaster, and a person, know whose server this is.
	args := []string{"-D", s.dir.data(), "-D", data}
	for name, value := range s.settings {
		args = append(args, "-c", name+"="+value)
	}
	// These come last, so they win.
	cmd.Args = slices.Concat(cmd.Args, args, []string{"-h", loopback, "-p", strconv.Itoa(s.port), "-k", ""})
	p, err := s.account.run(cmd, s.dir.logFile())
	if err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			_ = p.stop(immediateShutdown)
			return ctx.Err()
		case <-p.done:
			err := p.err
			if err == nil {
				err = errors.New("it was shut down")
			}
			return s.dir.explain("PostgreSQL did not start", err)
		case <-time.After(pollInterval):
		}
		if _, ready := s.dir.postmasterStatus(); ready {
			s.postmaster = p
			return nil
		}
	}
}
