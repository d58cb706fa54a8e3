package app

import (
	"context"
	"errors"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const apiPort, dispatcherPort = 8080, 8081

// API is the program enqueue-api.
func API(ctx context.Context, p Process) error {
	return runService(ctx, p, "sluice-api", apiPort, func(n *node) (http.Handler, error) {
		if len(n.settings.AdminTokens) == 0 {
			return nil, errors.New("SLUICE_ADMIN_TOKENS: is required; make a token with `openssl rand -hex 24`")
		}
		err := n.addAPI(false)
		return n.api, err
	})
}

// Dispatcher is the program dispatcher.
func Dispatcher(ctx context.Context, p Process) error {
	return runService(ctx, p, "sluice-dispatcher", dispatcherPort, func(n *node) (http.Handler, error) {
		routes := http.NewServeMux()
		routes.Handle("GET /metrics", promhttp.Handler())
		n.settlePeriods()
		return routes, n.addDispatcher()
	})
}

func runService(ctx context.Context, p Process, name string, port int, build func(*node) (http.Handler, error)) error {
	settings, log, err := serviceSettings(p)
	if err != nil {
		return err
	}
	n := newNode(name, settings, log)
	defer n.close()
	defer n.trace(ctx)()
	handler, err := build(n)
	if err != nil {
		return err
	}
	listener, err := listen(ctx, settings.Host, settings.Port, port)
	if err != nil {
		return err
	}
	log.Info("listening", "address", listener.Addr().String(), "version", Version())
	if err := n.run(ctx, listener, n.withProbes(handler), func() { log.Info("ready") }); err != nil {
		// The plain line that follows has no severity for a log service to go by.
		log.Error("failed", "error", err)
		return err
	}
	log.Info("stopped")
	return nil
}
