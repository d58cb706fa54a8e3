// Package localpg runs a private PostgreSQL server for `sluice dev` and for tests.
//
// The server is a child process that listens on loopback and asks for a password. Its state is in Dir/postgres:
//
//	data/        the cluster; it gets this name only once initdb has finished
//	password     the superuser's password
//	log          the output of the latest start
//	owner.lock   held by the process that called Start
//	server.lock  inherited, and so held, by every PostgreSQL process of this directory
//
// The kernel drops a lock when its last holder dies. The locks therefore say what is still running after a
// kill -9, which a pid in a file cannot.
//
// Under root the server runs as nobody, with no capability. On Linux it inherits its data directory as a descriptor, and runs
// from a mirror of its programs if it can't reach them. That needs no namespace, so it works in a container too.
package localpg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"strconv"
	"sync"
)

const superuser = "postgres"

// Options says where a server keeps its state and how it runs.
type Options struct {
	// Dir holds the state. If it is missing it is made, with a .gitignore that hides it.
	Dir string
	// BinDir names the PostgreSQL programs to use. If it is empty, installed ones are looked for, and
	// failing that PostgreSQL is downloaded.
	BinDir string
	// Settings are server settings for this run. They cannot change where the server listens.
	Settings map[string]string
	// Progress receives download progress and notes for a person. It may be nil.
	Progress io.Writer
	// Primary, if set, makes a new cluster a streaming standby of that running server.
	Primary *Server
}

// Server is a private PostgreSQL server. Its methods are safe for concurrent use.
type Server struct {
	dir      stateDir
	account  account
	settings map[string]string
	progress io.Writer
	binDir   string
	primary  *Server
	password string
	port     int

	mu         sync.Mutex
	owner      *os.File // owner.lock; nil while stopped
	postmaster *process // nil while stopped
	mirror     *mirror  // nil while stopped, and if the account can reach binDir
}

// Start returns a server that accepts connections, making its cluster first if Dir has none.
// The context bounds the start only: the server runs until Stop or Crash.
func Start(ctx context.Context, o Options) (*Server, error) {
	return start(ctx, o, defaultSources())
}

func start(ctx context.Context, o Options, from sources) (*Server, error) {
	s := &Server{settings: maps.Clone(o.Settings), progress: cmp.Or(o.Progress, io.Discard), binDir: o.BinDir, primary: o.Primary}
	var err error
	if s.account, err = serverAccount(); err != nil {
		return nil, err
	}
	if s.dir, err = openStateDir(o.Dir, s.account); err != nil {
		return nil, err
	}
	if s.owner, err = s.dir.own(); err != nil {
		return nil, err
	}
	err = s.prepare(ctx, from)
	if err == nil {
		err = onFreePort(&s.port, portTaken, func() error { return s.launch(ctx) })
	}
	if err != nil {
		s.disown()
		return nil, s.account.advise(err)
	}
	return s, nil
}

// prepare chooses the programs and makes sure that there is a cluster.
func (s *Server) prepare(ctx context.Context, from sources) error {
	major, err := s.dir.dataMajor(s.account)
	if err != nil {
		return err
	}
	if s.binDir, err = from.programs(ctx, s.binDir, major, s.progress); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if major != anyMajor {
			err = fmt.Errorf("the data in %s needs PostgreSQL %d (remove that directory to start empty): %w", s.dir, major, err)
		}
		return err
	}
	if major == anyMajor {
		if err := s.create(ctx); err != nil {
			return err
		}
	}
	password, err := os.ReadFile(s.dir.passwordFile())
	if err != nil {
		return fmt.Errorf("read the database password (remove %s to start empty): %w", s.dir, err)
	}
	s.password = string(password)
	return nil
}

// URL returns the superuser's connection URL for a database. The database "postgres" always exists.
func (s *Server) URL(database string) string { return s.urlAt(s.port, database) }

func (s *Server) urlAt(port int, database string) string {
	u := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(superuser, s.password),
		Host:     net.JoinHostPort(loopback, strconv.Itoa(port)),
		Path:     "/" + database,
		RawQuery: "sslmode=disable",
	}
	return u.String()
}

// BinDir returns the directory of the programs that the server runs.
func (s *Server) BinDir() string { return s.binDir }

// DataDir returns the cluster's directory. The server's own data_directory may be a path that only it can use.
func (s *Server) DataDir() string { return s.dir.data() }

// Stop disconnects the clients, shuts the server down cleanly and waits for it. It returns an error if the
// server had died, and does nothing after an earlier Stop or Crash.
func (s *Server) Stop() error { return s.halt(fastShutdown) }

// Crash stops the server with no checkpoint, so that the next start runs crash recovery.
func (s *Server) Crash() error { return s.halt(immediateShutdown) }

// Restart starts the server again after Stop or Crash, on the same port and with the same data.
func (s *Server) Restart(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.postmaster != nil {
		return errors.New("PostgreSQL is running: stop it before restarting it")
	}
	var err error
	if s.owner, err = s.dir.own(); err != nil {
		return err
	}
	if err = s.launch(ctx); err != nil {
		s.disown()
	}
	return err
}

func (s *Server) halt(mode os.Signal) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.postmaster == nil {
		return nil
	}
	defer s.disown()
	err := s.postmaster.stop(mode)
	s.postmaster = nil
	if err != nil {
		return fmt.Errorf("PostgreSQL did not stop cleanly: %w", explain(err, s.dir.logFile()))
	}
	return nil
}

func (s *Server) disown() {
	if s.mirror != nil {
		_ = s.mirror.remove() // The next start tries again.
		s.mirror = nil
	}
	unlock(s.owner)
	s.owner = nil
}
