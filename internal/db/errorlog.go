package db

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// ErrorLog logs at most one error a second. In an outage, every part of a process fails at once and often.
type ErrorLog struct {
	log *slog.Logger

	mu      sync.Mutex
	last    time.Time
	skipped int
}

// NewErrorLog returns an ErrorLog that writes to log.
func NewErrorLog(log *slog.Logger) *ErrorLog { return &ErrorLog{log: log} }

// Report logs that err happened while doing something, unless we called that off ourselves.
func (e *ErrorLog) Report(doing string, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if time.Since(e.last) < time.Second {
		e.skipped++
		return
	}
	if fault, ok := FaultOf(err); ok {
		err = fmt.Errorf("%s: %w", fault.Cause, err)
	}
	e.log.Error("database error", "while", doing, "error", WithoutValues(err), "others_not_logged", e.skipped)
	e.last, e.skipped = time.Now(), 0
}

// WithoutValues drops the message of a database error that may quote a value, and so a secret: a data
// exception, or one that a trigger raised. The others quote rows only in their detail, which is never logged.
func WithoutValues(err error) error {
	if inClass(err, "22", "P0") {
		return fmt.Errorf("the database raised SQLSTATE %s; its own log has the message", Code(err))
	}
	return err
}
