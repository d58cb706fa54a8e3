// Package app puts Sluice's parts together as its three programs.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/config"
)

// version is set by the linker in a release build.
var version string

// Version is the release, or "dev".
func Version() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok && strings.HasPrefix(info.Main.Version, "v") {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return cmp.Or(version, "dev")
}

// Process is a program's surroundings.
type Process = cli.Process

// Main runs a program and exits. The first SIGINT or SIGTERM ends its context; a second kills it.
func Main(run func(context.Context, Process) error) {
	// net/http logs there whatever a target sends after its answer, which may echo the request's secrets.
	stdlog.SetOutput(io.Discard)
	// The context ends only once a second signal would kill, and its cause is a plain cancellation.
	signaled, stopCatching := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(signaled, func() {
		stopCatching()
		cancel()
	})
	go paceCollector()
	err := run(ctx, Process{Args: os.Args[1:], Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
		os.Exit(cli.ExitCode(err))
	}
}

// serviceSettings reads the settings of a program that needs a database, and makes its log.
func serviceSettings(p Process) (*config.Settings, *slog.Logger, error) {
	if len(p.Args) > 0 {
		return nil, nil, errors.New("takes no arguments; " +
			"it is set up by DATABASE_URL and the other variables in docs/reference/settings.md")
	}
	settings, err := config.Load(p.Environ)
	if err != nil {
		return nil, nil, err
	}
	log := slog.New(slog.NewJSONHandler(p.Stderr, &slog.HandlerOptions{Level: settings.LogLevel, ReplaceAttr: addSeverity}))
	warn(log, settings)
	if settings.DatabaseURL == "" {
		return nil, nil, errors.New("DATABASE_URL: is required, such as postgres://user:password@host:5432/database")
	}
	return settings, log, nil
}

// addSeverity repeats a line's level as Google's Cloud Logging reads it.
func addSeverity(groups []string, a slog.Attr) slog.Attr {
	if a.Key != slog.LevelKey || len(groups) > 0 {
		return a
	}
	level, own := a.Value.Any().(slog.Level)
	if !own {
		return a
	}
	severity := level.String()
	if level == slog.LevelWarn {
		severity = "WARNING"
	}
	// A group with no name is written in line.
	return slog.Group("", slog.LevelKey, level.String(), "severity", severity)
}

func warn(log *slog.Logger, settings *config.Settings) {
	for _, warning := range settings.Warnings {
		log.Warn(warning)
	}
}
