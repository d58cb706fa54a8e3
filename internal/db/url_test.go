package db_test

import (
	"crypto/tls"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func TestAnApplicationsURLConnects(t *testing.T) {
	t.Parallel()
	url := pgtest.Admin(pgtest.Database(t))
	plain := open(t, url, 1).Config().ConnConfig
	rest := strings.TrimPrefix(url, "postgres")
	_, address, _ := strings.Cut(url, "@")
	_, port, _ := strings.Cut(strings.Split(address, "/")[0], ":")
	keywords := " port=" + port + " user=postgres password='" + plain.Password + "' dbname=" + plain.Database
	for _, tt := range []struct{ url, setting, want string }{
		{url: url + "&keepalives=1&keepalives_idle=30&tcp_user_timeout=9&gssencmode=disable&sslcompression=0&load_balance_hosts=random&"},
		{url: "host=127.0.0.1 keepalives=1 fallback_application_name=a@b" + keywords},
		{url: "hostaddr=127.0.0.1" + keywords},
		{url: "host=db.invalid hostaddr=127.0.0.1" + keywords},
		{url: url + "&schema=public&pgbouncer=true&connection_limit=1&pool_timeout=0&sslaccept=accept_invalid_certs"},
		{url: url + "&ssl=false&uselibpqcompat=true&statement_timeout=7s", setting: "statement_timeout", want: "7s"},
		{url: url + "&pool=5&encoding=unicode&prepared_statements=false&reaping_frequency=10"},
		{url: "postgresql+asyncpg" + rest + "&prepared_statement_cache_size=0&options=-c+work_mem=5MB", setting: "work_mem", want: "5MB"},
		{url: "postgis" + rest}, {url: "POSTGRESQL" + rest}, {url: ` " ` + url + `"` + "\r\n"}, {url: "'" + url + "'"},
		{url: "jdbc:postgresql://" + address + "&user=postgres&password=" + plain.Password +
			"&currentSchema=app&reWriteBatchedInserts=true&targetServerType=primary&ApplicationName=my+app",
			setting: "application_name", want: "my app"},
		{url: url + "&TimeZone=Asia/Tokyo", setting: "timezone", want: "Asia/Tokyo"},
	} {
		pool := open(t, tt.url, 1)
		if got := selected[string](t, pool, "select current_database()::text"); got != plain.Database {
			t.Errorf("%s leads to %s", tt.url, got)
		}
		if tt.setting != "" && selected[string](t, pool, "show "+tt.setting) != tt.want {
			t.Errorf("%s: want %s to be %s", tt.url, tt.setting, tt.want)
		}
		pool.Close()
	}
	if mode := open(t, url+"&pgbouncer=true", 1).Config().ConnConfig.DefaultQueryExecMode; mode != pgx.QueryExecModeCacheDescribe {
		t.Errorf("pgbouncer=true gives the mode %v", mode)
	}
}

// protection names the weakest connection that a URL would make.
func protection(t *testing.T, url string) string {
	t.Helper()
	config := open(t, url, 1).Config().ConnConfig
	switch c := config.TLSConfig; {
	case c == nil:
		return "disable"
	case len(config.Fallbacks) > 0:
		return "prefer"
	case !c.InsecureSkipVerify:
		return "verify-full"
	case c.VerifyPeerCertificate != nil:
		return "verify-ca"
	}
	return "require"
}

func TestNoURLGetsLessTLSThanItAsksFor(t *testing.T) {
	t.Parallel()
	web := httptest.NewTLSServer(nil)
	web.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	const url, jdbc = "postgres://u:p@db.invalid/app?", "jdbc:postgresql://db.invalid/app?"
	for url, want := range map[string]string{
		url + "schema=public":                                      "prefer",
		url + "ssl=0":                                              "disable",
		url + "sslmode=no-verify":                                  "require",
		url + "sslMode=REQUIRE":                                    "require",
		url + "requiressl=1":                                       "require",
		url + "ssl=true":                                           "require",
		url + "ssl=no-verify":                                      "require",
		url + "ssl=1":                                              "verify-full",
		url + "ssl=verify-full":                                    "verify-full",
		url + "sslmode=verify-full&ssl=true":                       "verify-full",
		url + "sslmode=verify-ca&ssl=false":                        "verify-ca",
		url + "sslmode=require&sslaccept=strict":                   "verify-full",
		url + "sslmode=disable&sslaccept=strict":                   "disable",
		url + "sslmode=require&sslcert=" + ca:                      "verify-ca",
		url + "sslmode=verify-full&sslaccept=accept_invalid_certs": "verify-full",
		jdbc + "ssl":                                               "verify-full",
		jdbc + "ssl=true&sslmode=require":                          "require",
		jdbc + "ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory": "require",
	} {
		if got := protection(t, url); got != want {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
	config := open(t, "host=db.invalid hostaddr=127.0.0.1 sslmode=verify-full ssl_min_protocol_version=TLSv1.3", 1).Config().ConnConfig
	if c := config.TLSConfig; c.MinVersion != tls.VersionTLS13 || c.ServerName != "db.invalid" || len(config.RuntimeParams) != 2 {
		t.Errorf("got version %x for %s, with %v", c.MinVersion, c.ServerName, config.RuntimeParams)
	}

	for parameters, want := range map[string]string{
		"sslcrl=/crl.pem": "sslcrl", "gssencmode=require": "GSSAPI", "requirepeer=postgres": "requirepeer", "sslidentity=id.p12": "PEM",
		"sslfactory=com.example.Pinned": "sslfactory", "ssl_min_protocol_version=1.3": "TLSv1.3", "hostaddr=127.0.0.1,::1": "hostaddr",
		"ssl=maybe&sslmode=disable": "not a valid", "x=" + strings.Repeat("y", 20_000): "longer than",
	} {
		if err := db.CheckURL(url + parameters); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", parameters, err, want)
		}
	}
}
