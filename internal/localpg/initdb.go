package localpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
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
	program, args, password := s.origin(staging)
	if err := writePassword(s.dir.passwordFile(), password); err != nil {
		return err
	}
	if err := errors.Join(s.account.give(staging), s.account.give(s.dir.passwordFile())); err != nil {
		return err
	}

	if s.settings["fsync"] == "off" {
		args = append(args, "--no-sync")
	}
	fmt.Fprintf(s.progress, "Creating a PostgreSQL database in %s\n", s.dir)
	p, err := s.spawn(lock, program, args)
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

// origin returns the program that fills dir with a cluster, and the superuser's password in that cluster.
func (s *Server) origin(dir string) (program string, args []string, password string) {
	if s.primary != nil {
		return "pg_basebackup", []string{
			"--pgdata", dir, "--dbname", s.primary.URL(""), "--write-recovery-conf", "--checkpoint=fast",
		}, s.primary.password
	}
	return "initdb", []string{
		"--pgdata", dir, "--encoding=UTF8", "--locale=C", "--no-instructions",
		"--auth=scram-sha-256", "--username", superuser, "--pwfile", s.dir.passwordFile(),
	}, rand.Text()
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
