package config_test

import (
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/config"
)

const token, otherToken = "hunter2-hunter2-first", "hunter2-hunter2-second"

func load(t *testing.T, environ ...string) *config.Settings {
	t.Helper()
	settings, err := config.Load(environ)
	if err != nil {
		t.Fatalf("%q: %v", environ, err)
	}
	return settings
}

// refuse checks that the error starts with want and holds no secret.
func refuse(t *testing.T, want string, environ ...string) {
	t.Helper()
	_, err := config.Load(environ)
	if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%q: got %v, want %s... and no secret", environ, err, want)
	}
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func defaults() *config.Settings {
	return &config.Settings{
		Connections: 8, AutoMigrate: true, MaxInFlight: 5000,
		MaxInFlightBytes: 128 * input.MiB, Lease: 15 * time.Second, ShutdownGrace: 8 * time.Second,
		HorizonWarn: 5 * time.Minute,
	}
}

func TestOnlyTheGivenEnvironmentIsRead(t *testing.T) {
	t.Setenv("SLUICE_LEASE", "1m")
	if got := load(t); !reflect.DeepEqual(got, defaults()) {
		t.Errorf("got %+v, want %+v", got, defaults())
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	type settings = config.Settings
	networks := config.Networks{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("::1/128")}
	for _, c := range []struct {
		name   string
		values []string
		change func(*settings)
	}{
		{"PORT", []string{"", " "}, func(*settings) {}},
		{"PORT", []string{"0"}, func(s *settings) { s.Port = new(0) }},
		{"PORT", []string{"9000", " 9000\r\n"}, func(s *settings) { s.Port = new(9000) }},
		{"SLUICE_LEASE", []string{""}, func(*settings) {}},
		{"SLUICE_LEASE", []string{"90", "90s", "1m30s", "1.5m", "90000ms"}, func(s *settings) { s.Lease = 90 * time.Second }},
		{"SLUICE_LEASE", []string{"2s"}, func(s *settings) { s.Lease = 2 * time.Second }},
		{"SLUICE_SHUTDOWN_GRACE", []string{"0", "0s"}, func(s *settings) { s.ShutdownGrace = 0 }},
		{"SLUICE_SHUTDOWN_GRACE", []string{"1d"}, func(s *settings) { s.ShutdownGrace = 24 * time.Hour }},
		{"SLUICE_AUTO_MIGRATE", []string{"false", "False", "FALSE", "0", "no", "off"}, func(s *settings) { s.AutoMigrate = false }},
		{"SLUICE_AUTO_MIGRATE", []string{"true", "1", "Yes", "on"}, func(*settings) {}},
		{"SLUICE_LOG_LEVEL", []string{"warn", "WARN", "warning"}, func(s *settings) { s.LogLevel = config.Level(slog.LevelWarn) }},
		{
			"SLUICE_MAX_BODY", []string{"524288", "512KiB", "512 kib", "512Ki", "0.5MiB"},
			func(s *settings) { s.MaxBody = new(512 * input.KiB) },
		},
		{"SLUICE_MAX_BODY", []string{"2MB", "2000kb"}, func(s *settings) { s.MaxBody = new(input.Size(2e6)) }},
		{"SLUICE_MAX_BODY", []string{"", " "}, func(*settings) {}},
		{"SLUICE_RETENTION", []string{"", " "}, func(*settings) {}},
		{"SLUICE_RETENTION", []string{"7d", "168h"}, func(s *settings) { s.Retention = new(168 * time.Hour) }},
		{"SLUICE_MAX_IN_FLIGHT_BYTES", []string{"16Gi", "17179869184"}, func(s *settings) { s.MaxInFlightBytes = 16 << 30 }},
		{
			"SLUICE_ALLOW_NETWORKS", []string{"10.0.0.0/8,127.0.0.1/32,::1/128", "10.1.2.3/8, 127.0.0.1, ::1,"},
			func(s *settings) { s.AllowNetworks = networks },
		},
		{"SLUICE_ADMIN_TOKENS", []string{token, token + ",", "," + token + "\n"}, func(s *settings) { s.AdminTokens = config.Tokens{token} }},
		{"SLUICE_ADMIN_TOKENS", []string{",", " , "}, func(*settings) {}},
		{
			"SLUICE_ENQUEUE_TOKENS", []string{token + ", " + otherToken},
			func(s *settings) { s.EnqueueTokens = config.Tokens{token, otherToken} },
		},
		{
			"SLUICE_METRICS_TOKENS", []string{"a$HOME+b/c0123456=="},
			func(s *settings) { s.MetricsTokens = config.Tokens{"a$HOME+b/c0123456=="} },
		},
	} {
		want := defaults()
		c.change(want)
		for _, value := range c.values {
			if got := load(t, c.name+"="+value); !reflect.DeepEqual(got, want) {
				t.Errorf("%s=%q: got %+v, want %+v", c.name, value, got, want)
			}
		}
	}
}

func TestBadValueNamesItsVariable(t *testing.T) {
	t.Parallel()
	tokens := []string{"hunter2", token + ",hunter2", token + " " + otherToken, token + "é", `"` + token + `"`, `['` + token + `']`}
	for name, values := range map[string][]string{
		"DATABASE_URL":               {"localhost", "postgres://u:hunter2@localhost:port/app"},
		"PORT":                       {"http", ":8080", "-1", "65536"},
		"SLUICE_DB_CONNECTIONS":      {"2", "1001", "many"},
		"SLUICE_AUTO_MIGRATE":        {"maybe", `"false"`},
		"SLUICE_LOG_LEVEL":           {"verbose"},
		"SLUICE_ADMIN_TOKENS":        tokens,
		"SLUICE_ENQUEUE_TOKENS":      tokens,
		"SLUICE_METRICS_TOKENS":      tokens,
		"SLUICE_MAX_BODY":            {"0", "-1", "33MiB", "1M", "big", "999999999999999GiB"},
		"SLUICE_ALLOW_NETWORKS":      {"localhost", "10.0.0.0/33", "*", "10.0.0.0/8 ::1", "::ffff:10.0.0.1", "fe80::%eth0/64"},
		"SLUICE_MAX_IN_FLIGHT":       {"0", "-5", "2,000", "1.5", "99999999999999999999"},
		"SLUICE_MAX_IN_FLIGHT_BYTES": {"128", "lots"},
		"SLUICE_LEASE":               {"0", "1999ms", "-15s", "15000", "15 seconds", "1e99"},
		"SLUICE_RETENTION":           {"0", "36501d", "forever"},
		"SLUICE_DEAD_RETENTION":      {"0", "-1d"},
		"SLUICE_SHUTDOWN_GRACE":      {"-1s", "-1", "2d", "soon"},
	} {
		for _, value := range values {
			refuse(t, name+": ", name+"="+value)
		}
	}
}

func TestSeveralBadValuesAreReportedTogether(t *testing.T) {
	t.Parallel()
	_, err := config.Load([]string{"PORT=http", "SLUICE_LEASE=soon"})
	if err == nil || !strings.Contains(err.Error(), "PORT: ") || !strings.Contains(err.Error(), "SLUICE_LEASE: ") {
		t.Errorf("got %v, want both variables", err)
	}
}

func TestTokenHasOneKind(t *testing.T) {
	t.Parallel()
	load(t, "SLUICE_ADMIN_TOKENS="+token+","+token)
	refuse(t, "SLUICE_METRICS_TOKENS: has a token that is also in SLUICE_ADMIN_TOKENS", "SLUICE_ADMIN_TOKENS="+token,
		"SLUICE_METRICS_TOKENS="+token)
}

func TestSecretsFromFiles(t *testing.T) {
	t.Parallel()
	const url = "postgres://u:hunter2@localhost/app"
	for name, value := range map[string]string{
		"DATABASE_URL": url, "SLUICE_ADMIN_TOKENS": token, "SLUICE_ENQUEUE_TOKENS": token, "SLUICE_METRICS_TOKENS": token,
	} {
		want := load(t, name+"="+value)
		for _, content := range []string{value, value + "\n", "\uFEFF" + value + "\r\n"} {
			if got := load(t, name+"=", name+"_FILE="+file(t, content)); !reflect.DeepEqual(got, want) {
				t.Errorf("%s_FILE with %q: got %+v, want %+v", name, content, got, want)
			}
		}
		refuse(t, name+" and "+name+"_FILE are both set", name+"="+value, name+"_FILE="+file(t, value))
		refuse(t, name+"_FILE: the file is empty", name+"_FILE="+file(t, "\n"))
		refuse(t, name+"_FILE: the file can't be read", name+"_FILE="+value)
		refuse(t, name+"_FILE: the file can't be read", name+"_FILE="+t.TempDir())
		refuse(t, name+": ", name+"_FILE="+file(t, "hunter2"))
	}
	got := load(t, "SLUICE_ADMIN_TOKENS_FILE="+file(t, token+"\r\n\r\n"+otherToken+"\r\n")).AdminTokens
	if !slices.Equal(got, []string{token, otherToken}) {
		t.Errorf("a token on each line: got %q", got)
	}
}

func TestVariableWithoutEffectGetsAWarning(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"SLUICE_ADMIN_TOKEN":      "is not a setting; did you mean SLUICE_ADMIN_TOKENS?",
		"SLUICE_ADMIN_TOKEN_FILE": "is not a setting; did you mean SLUICE_ADMIN_TOKENS_FILE?",
		"SLUICE_ALLOWED_NETWORKS": "is not a setting; did you mean SLUICE_ALLOW_NETWORKS?",
		"SLUICE_MAX_INFLIGHT":     "is not a setting; did you mean SLUICE_MAX_IN_FLIGHT?",
		"SLUICE_lease":            "is not a setting; did you mean SLUICE_LEASE?",
		"SLUICE_PORT":             "is not a setting; did you mean PORT?",
		"SLUICE_DATABASE_URL":     "is not a setting; did you mean DATABASE_URL?",
	} {
		if got := load(t, name+"="+token, "HOME=/home/ada").Warnings; !slices.Equal(got, []string{name + " " + want}) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestAMisspeltRetentionStopsTheStart(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"SLUICE_RETENTON", "SLUICE_RETENTION_DAYS", "SLUICE_retention"} {
		refuse(t, name+" is not a setting; did you mean SLUICE_RETENTION?", name+"=90d")
	}
}

func TestADocumentIsToldFromAPath(t *testing.T) {
	t.Parallel()
	for _, document := range []string{`{"targets": {}}`, "targets: null", "targets:\n  t:\n"} {
		load(t, "SLUICE_CONFIG="+document)
	}
	refuse(t, "SLUICE_CONFIG: is the document itself", "SLUICE_CONFIG=/etc/sluice.yaml")
}

func TestEverySettingIsDocumented(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/reference/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	for field := range reflect.TypeFor[config.Settings]().Fields() {
		row := "| `" + field.Tag.Get("env") + "` |"
		if value, ok := field.Tag.Lookup("envDefault"); ok {
			row += " `" + value + "` |"
		}
		if name := field.Tag.Get("env"); name != "-" && name != "" && !strings.Contains(string(page), row) {
			t.Errorf("docs/reference/settings.md lacks the row %s", row)
		}
	}
}
