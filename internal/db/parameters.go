package db

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// passedOver tune another client's pool, sockets, caches or schema, for which Sluice has its own ways. They are in lower case.
var passedOver = strings.Fields(
	// libpq
	`keepalives keepalives_idle keepalives_interval keepalives_count tcp_user_timeout fallback_application_name load_balance_hosts
	sslcompression sslkeylogfile gsslib gssdelegation ` +
		// Prisma, and Supabase's and Vercel's URLs for it
		`schema pgbouncer connection_limit pool_timeout socket_timeout statement_cache_size
		max_connection_lifetime max_idle_connection_lifetime supa ` +
		// node-postgres and postgres.js
		`uselibpqcompat query_timeout keepalive connectiontimeoutmillis idletimeoutmillis max prepare max_lifetime ` +
		// JDBC
		`currentschema logintimeout sockettimeout cancelsignaltimeout tcpkeepalive tcpnodelay preparethreshold preparedstatementcachequeries
		preparedstatementcachesizemib preferquerymode rewritebatchedinserts defaultrowfetchsize stringtype autosave
		binarytransfer loadbalancehosts targetservertype hostrecheckseconds assumeminserverversion loggerlevel logservererrordetail
		characterencoding useunicode charset servertimezone ` +
		// SQLAlchemy, asyncpg and Django
		`prepared_statement_cache_size async_fallback command_timeout pool_size max_overflow pool_recycle pool_pre_ping
		conn_max_age conn_health_checks ` +
		// Rails, and lib/pq
		`pool timeout encoding reconnect checkout_timeout reaping_frequency idle_timeout prepared_statements statement_limit advisory_locks
		schema_search_path min_messages binary_parameters`)

// unsupported ask for a protection that pgx can't give, so they must not be passed over. Each has its advice.
var unsupported = map[string]string{
	"sslcrl":              "Sluice can't check revoked certificates; remove it",
	"sslcrldir":           "Sluice can't check revoked certificates; remove it",
	"requirepeer":         "Sluice can't check who owns a socket; remove it",
	"gssencmode":          "Sluice has no GSSAPI encryption; use sslmode=verify-full in its place",
	"sslidentity":         "give the client's certificate and key as PEM files, in sslcert and sslkey, and the server's CA in sslrootcert",
	"sslfactory":          "Sluice can't run a Java class; say what to check with sslmode and sslrootcert",
	"sslhostnameverifier": "Sluice can't run a Java class; say what to check with sslmode and sslrootcert",
}

var tlsVersions = map[string]uint16{
	"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

// takeClientParameters honours or drops those that are meant for a client. pgx would send them to the server as settings.
func takeClientParameters(config *pgconn.Config) error {
	params := query(config.RuntimeParams)
	for _, name := range passedOver {
		delete(params, name)
	}
	if mode := params["gssencmode"]; mode == "disable" || mode == "prefer" {
		delete(params, "gssencmode")
	}
	for name, advice := range unsupported {
		if params[name] != "" {
			return fmt.Errorf("has %s, but %s", name, advice)
		}
		delete(params, name)
	}
	return errors.Join(
		limitTLS(config, "ssl_min_protocol_version", func(c *tls.Config, version uint16) { c.MinVersion = max(version, tls.VersionTLS12) }),
		limitTLS(config, "ssl_max_protocol_version", func(c *tls.Config, version uint16) { c.MaxVersion = version }),
		useAddresses(config, params.take("hostaddr")))
}

// attempts returns the hosts that pgx will try, in order. With sslmode=prefer each is there twice.
func attempts(config *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: config.Host, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}

func limitTLS(config *pgconn.Config, name string, limit func(*tls.Config, uint16)) error {
	value := query(config.RuntimeParams).take(name)
	if value == "" {
		return nil
	}
	version, known := tlsVersions[strings.ToLower(value)]
	if !known {
		return fmt.Errorf("its %s is not TLSv1.2 or TLSv1.3", name)
	}
	for _, attempt := range attempts(config) {
		if attempt.TLSConfig != nil {
			limit(attempt.TLSConfig, version)
		}
	}
	return nil
}

// useAddresses has each host reached at its item of libpq's hostaddr. The host's name is still the one that its certificate must have.
func useAddresses(config *pgconn.Config, list string) error {
	if list == "" {
		return nil
	}
	mismatch := errors.New("its hostaddr must have one IP address for each name in host; or give the addresses as host")
	addresses, of := strings.Split(list, ","), map[string]string{}
	for _, attempt := range attempts(config) {
		if _, seen := of[attempt.Host]; seen {
			continue
		}
		if len(of) == len(addresses) || strings.HasPrefix(attempt.Host, "/") || net.ParseIP(addresses[len(of)]) == nil {
			return mismatch
		}
		of[attempt.Host] = addresses[len(of)]
	}
	if len(of) != len(addresses) {
		return mismatch
	}
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{of[host]}, nil }
	return nil
}
