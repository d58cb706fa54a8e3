package schedule

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Stepper returns a dispatcher's loop, to be stepped by hand.
func Stepper(pool *pgxpool.Pool) func(context.Context) (time.Duration, error) {
	return LoggingStepper(pool, io.Discard)
}

// LoggingStepper is Stepper with a log.
func LoggingStepper(pool *pgxpool.Pool, log io.Writer) func(context.Context) (time.Duration, error) {
	return (&ticker{pool: pool, log: slog.New(slog.NewTextHandler(log, nil))}).step
}
