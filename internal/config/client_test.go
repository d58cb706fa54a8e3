package config_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/config"
)

func TestClientSettings(t *testing.T) {
	t.Parallel()
	for want, environ := range map[config.Client][]string{
		{URL: "http://localhost:8080"}:                    {"SLUICE_URL= ", "SLUICE_LEASE=soon", "DATABASE_URL_FILE=/missing"},
		{URL: "https://example.com/sluice", Token: token}: {"SLUICE_URL=https://example.com/sluice/", "SLUICE_TOKEN=" + token + "\r"},
		{URL: "http://sluice.example:9", Token: otherToken}: {
			"SLUICE_URL=http://sluice.example:9", "SLUICE_TOKEN_FILE=" + file(t, "\uFEFF"+otherToken+"\r\n"),
		},
	} {
		if got, err := config.LoadClient(environ); got != want || err != nil {
			t.Errorf("%q: got %v (%v), want %v", environ, got, err, want)
		}
	}
}

func TestBadClientSettingIsNamedAndNotQuoted(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"SLUICE_URL=sluice.example:8080":                      "SLUICE_URL: is not an http or https address",
		"SLUICE_URL=" + token:                                 "SLUICE_URL: is not an http or https address",
		"SLUICE_URL=http://:80":                               "SLUICE_URL: is not an http or https address",
		"SLUICE_URL=http://a:" + token + "@sluice.example":    "SLUICE_URL: can't have a user name",
		"SLUICE_URL=http://sluice.example/?token=" + token:    "SLUICE_URL: can't have a user name",
		"SLUICE_TOKEN=Bearer " + token:                        "SLUICE_TOKEN: must be one token",
		"SLUICE_TOKEN=" + token + "," + otherToken:            "SLUICE_TOKEN: must be one token",
		"SLUICE_TOKEN_FILE=" + file(t, token+"\n"+otherToken): "SLUICE_TOKEN: must be one token",
		"SLUICE_TOKEN_FILE=" + token:                          "SLUICE_TOKEN_FILE: the file can't be read",
	} {
		if _, err := config.LoadClient([]string{setting}); err == nil || !strings.HasPrefix(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", setting, err, want)
		}
	}
}

func TestServicesPassOverTheClientsSettings(t *testing.T) {
	t.Parallel()
	if got := load(t, "SLUICE_URL=nowhere", "SLUICE_TOKEN="+token, "SLUICE_TOKEN_FILE=/missing").Warnings; len(got) > 0 {
		t.Errorf("got the warnings %q", got)
	}
}
