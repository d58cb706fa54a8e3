package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/config"
)

// probeTimeout is longer than /readyz waits for the database.
const probeTimeout = readyTimeout + time.Second

func probeCommand(ctx context.Context, p Process) *cobra.Command {
	var live bool
	cmd := &cobra.Command{
		Use:   "probe",
		Short: "Exit with 0 if the service in this container is ready, and otherwise with 1",
		Long: "A health check for an image that has no curl. It asks /readyz of the service on this host:\n" +
			"at PORT, or else at the API's 8080 or the dispatcher's 8081.",
		Example: "  sluice probe\n  PORT=9000 sluice probe --live",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return probe(ctx, p, live) },
	}
	cmd.Flags().BoolVar(&live, "live", false, "ask /healthz, which doesn't depend on the database")
	return cmd
}

func probe(ctx context.Context, p Process, live bool) error {
	settings, err := config.Load(p.Environ)
	if err != nil {
		return err
	}
	host := strings.Trim(settings.Host, "[]")
	if net.ParseIP(host).IsUnspecified() {
		host = ""
	}
	path := "/readyz"
	if live {
		path = "/healthz"
	}
	ports := []int{apiPort, dispatcherPort}
	if settings.Port != nil {
		ports = []int{*settings.Port}
	}
	// With no proxy, whatever the environment says.
	client := &http.Client{Timeout: probeTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	var failures []error
	for _, port := range ports {
		url := "http://" + net.JoinHostPort(cmp.Or(host, "127.0.0.1"), strconv.Itoa(port)) + path
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answered %d", url, response.StatusCode)
		}
		return nil
	}
	return errors.Join(failures...)
}
