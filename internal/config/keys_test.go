package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/base/seal"
	"github.com/sluice/sluice/internal/config"
)

func TestKeysAreReadAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	a, b := strings.Repeat("+/hush", 7)+"A=", seal.NewKey()
	ids := func(list string) string {
		s, err := config.Load([]string{"SLUICE_ENCRYPTION_KEYS=" + list})
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(seal.Keys(s.EncryptionKeys).IDs())
	}
	want := ids(a + "," + b)
	if len(want) != len("[12345678 12345678]") {
		t.Fatalf("got %s", want)
	}
	for _, list := range []string{a + " , " + b + ",", a + "\r\n" + b + "\r\n", `"` + a + "," + b + `"`, strings.Repeat("-_hush", 7) + "A " + b + " " + a} {
		if got := ids(list); got != want {
			t.Errorf("%q: got %s, want %s", list, got, want)
		}
	}
}

func TestABadKeyOrProxyStopsTheStartAndIsNotQuoted(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"SLUICE_ENCRYPTION_KEYS=" + strings.Repeat("hush", 16): "key 1 has 48 bytes",
		"SLUICE_ENCRYPTION_KEYS=" + seal.NewKey() + ",hush!":   "key 2 is not base64",
		`SLUICE_ENCRYPTION_KEYS=""`:                            "has no key",
		"SLUICE_ENCRYPTION_KEY=hush":                           "did you mean SLUICE_ENCRYPTION_KEYS",
		"SLUICE_PROXY=hush:3128":                               "must begin with http://",
		"SLUICE_PROXY=10.0.0.1:3128":                           "http://",
		"SLUICE_PROXY=http://ada:hush/1@proxy":                 "percent-encode",
		"SLUICE_PROXY=http://ada:12#hush@proxy":                "percent-encode",
		"SLUICE_PROXY=socks5h://ada:hush@proxy":                "write socks5://",
		"SLUICE_PROXY=http://ada:hush@proxy:70000":             "its port",
	} {
		if _, err := config.Load([]string{setting}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %s", setting, err, want)
		}
	}
}
