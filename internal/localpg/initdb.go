package localpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// create makes the cluster under another name and then renames it, so one that was cut short is never used.
func (s *Server) create(ctx context.Context) error {
	lock, err := s.clearLeftovers(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()

	staging := s.dir.file("data.new")
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	if err := os.Mkdir(staging, 0o700); err != nil {
		return err
	}
	program, password := s.origin()
	if err := writePassword(s.dir.passwordFile(), password); err != nil {
		return err
	}
	if err := errors.Join(s.account.give(staging), s.account.give(s.dir.passwordFile())); err != nil {
		return err
	}

	cmd, err := s.command(lock, program)
	if err != nil {
		return err
	}
	defer closeInherited(cmd)
	if err := s.addArguments(cmd, staging); err != nil {
		return err
	}
	fmt.Fprintf(s.progress, "Creating a PostgreSQL database in %s\n", s.dir)
	p, err := s.account.run(cmd, s.dir.logFile())
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		_ = p.stop(fastShutdown)
		return ctx.Err()
	case <-p.done:
	}
	if p.err != nil {
		return s.dir.explain(program+" failed", p.err)
	}
	return os.Rename(staging, s.dir.data())
}

// origin returns the program that makes the cluster, and the superuser's password in that cluster.
func (s *Server) origin() (program, password string) {
	if s.primary != nil {
		return "pg_basebackup", s.primary.password
	}
	return "initdb", rand.Text()
}

// addArguments has origin's program fill dir.
func (s *Server) addArguments(cmd *exec.Cmd, dir string) error {
	dir, err := s.account.pass(cmd, dir)
	if err != nil {
		return err
	}
	cmd.Args = append(cmd.Args, "--pgdata", dir)
	if s.settings["fsync"] == "off" {
		cmd.Args = append(cmd.Args, "--no-sync")
	}
	if s.primary != nil {
		cmd.Args = append(cmd.Args, "--dbname", s.primary.URL(""), "--write-recovery-conf", "--checkpoint=fast")
		return nil
	}
	password, err := s.account.pass(cmd, s.dir.passwordFile())
	cmd.Args = append(cmd.Args, "--encoding=UTF8", "--locale=C", "--no-instructions",
		"--auth=scram-sha-256", "--username", superuser, "--pwfile", password)
	return err
}

// writePassword syncs the file, because a cluster that outlived its password would be of no use.
func writePassword(path, password string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(password)
	return errors.Join(err, f.Sync(), f.Close())
}
