//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/chaos/check"
)

// conduct inflicts the steps. They overlap, but each victim suffers one at a time.
func (r *round) conduct(ctx context.Context, steps []step) error {
	faults, ctx := errgroup.WithContext(ctx)
	var running sync.WaitGroup
	for _, s := range steps {
		if s.alone {
			running.Wait()
		}
		if db.Sleep(ctx, s.pause) != nil {
			break
		}
		running.Add(1)
		faults.Go(func() error {
			defer running.Done()
			defer r.inflicted.Add(1)
			if err := s.inflict(r, ctx, s); err != nil {
				return fmt.Errorf("%s %s: %w", s.kind, s.victim, err)
			}
			return nil
		})
		if s.alone {
			_ = db.Sleep(ctx, Lease+check.RecoveryMargin+check.Slack) // The next pause sees an ended ctx.
		}
	}
	return faults.Wait()
}

// record logs the time that fault takes.
func (r *round) record(kind check.Kind, victim string, fault func() error) error {
	start := r.clock.now()
	err := fault()
	r.faults.add(check.Fault{Kind: kind, Victim: victim, Span: check.Span{Start: start, End: r.clock.now()}})
	return err
}

// onNode records a fault on a step's node, and starts a new process if it ends the old one.
func (r *round) onNode(ctx context.Context, s step, fault func(*node) error) error {
	n := r.nodes[s.victim]
	n.busy.Lock()
	defer n.busy.Unlock()
	if err := r.record(s.kind, n.occupant(), func() error { return fault(n) }); err != nil {
		return err
	}
	if s.kind != check.Kill && s.kind != check.Stop {
		return nil
	}
	if err := db.Sleep(ctx, s.length); err != nil {
		return err
	}
	return r.start(ctx, n)
}

func (r *round) kill(ctx context.Context, s step) error {
	return r.onNode(ctx, s, func(n *node) error {
		n.process.Load().kill()
		return nil
	})
}

func (r *round) stop(ctx context.Context, s step) error {
	return r.onNode(ctx, s, func(n *node) error { return n.process.Load().stop() })
}

func (r *round) freeze(ctx context.Context, s step) error {
	return r.onNode(ctx, s, func(n *node) error {
		p := n.process.Load().cmd.Process
		return errors.Join(p.Signal(syscall.SIGSTOP), db.Sleep(ctx, s.length), p.Signal(syscall.SIGCONT))
	})
}

func (r *round) roll(ctx context.Context, s step) error {
	return r.record(s.kind, "", func() error {
		for _, name := range services {
			if err := r.stop(ctx, step{card: card{kind: check.Stop}, victim: name}); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	})
}

func (r *round) crash(ctx context.Context, s step) error {
	r.crashing.Lock()
	defer r.crashing.Unlock()
	return r.record(s.kind, "", func() error {
		if err := errors.Join(r.postgres.Crash(), db.Sleep(ctx, s.length)); err != nil {
			return err
		}
		// Another program may have the port for a moment.
		return persist(ctx, "restarting PostgreSQL", func() error { return r.postgres.Restart(ctx) })
	})
}

func (r *round) terminate(ctx context.Context, s step) error {
	return r.onNode(ctx, s, func(n *node) error {
		return persist(ctx, "terminating backends", func() error {
			tag, err := r.admin.Exec(ctx, "select pg_terminate_backend(pid) from pg_stat_activity where application_name = $1", n.name)
			if err == nil && tag.RowsAffected() == 0 {
				return errors.New("there is none")
			}
			return err
		})
	})
}

func (r *round) troubleLink(ctx context.Context, s step) error {
	return r.onNode(ctx, s, func(n *node) error { return cause(ctx, &n.link.trouble, s) })
}

func (r *round) troubleTarget(ctx context.Context, s step) error {
	e := r.receiver.endpoints[s.victim]
	e.busy.Lock()
	defer e.busy.Unlock()
	return r.record(s.kind, s.victim, func() error {
		if err := cause(ctx, &e.trouble, s); err != nil {
			return err
		}
		return await(ctx, "the senders to give up", func() bool { return e.sabotaged.Load() == 0 })
	})
}
