package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// listen opens host at the port that was set, or else at the program's own.
func listen(ctx context.Context, host string, port *int, byDefault int) (net.Listener, error) {
	if port == nil {
		port = &byDefault
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(*port)))
	_, unresolved := errors.AsType[*net.DNSError](err)
	switch {
	case unresolved, errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, fmt.Errorf("SLUICE_LISTEN_HOST: write an address of this machine, without a port: %w", err)
	case err != nil:
		return nil, fmt.Errorf("PORT: can't listen on port %d; set PORT to another: %w", *port, err)
	}
	return listener, nil
}

// serve answers requests until ctx ends, and then lets those under way finish within the grace.
func serve(ctx context.Context, listener net.Listener, handler http.Handler, grace time.Duration, log *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		// A route that reads a body sets its own deadline. This one ends a body that none reads.
		ReadTimeout:  20 * time.Second,
		WriteTimeout: 10 * time.Minute,
		// Longer than the clouds' load balancers keep a connection, so that they close it first.
		IdleTimeout:    620 * time.Second,
		MaxHeaderBytes: 64 << 10,
		ConnState:      followRequests,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(lateHeadersListener{listener}) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	defer func() { <-served }()
	if err := server.Shutdown(deadline); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
