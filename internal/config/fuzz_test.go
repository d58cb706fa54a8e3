package config_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/config"
)

func wantOneLine(t *testing.T, err error) {
	t.Helper()
	if text := err.Error(); len(text) > 500 || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		t.Fatalf("the error %q is not fit to show", text)
	}
}

// A size survives being written, and a decimal one is exact.
func FuzzSize(f *testing.F) {
	for _, seed := range []string{"4096", "512 KiB", "0.5Mi", "2MB", "1M", "-1", "999999999999999GiB", ""} {
		f.Add(seed, uint32(1005))
	}
	f.Fuzz(func(t *testing.T, text string, bytes uint32) {
		var size, again input.Size
		kilobytes := fmt.Sprintf("%d.%03dKB", bytes/1000, bytes%1000)
		if err := size.UnmarshalText([]byte(kilobytes)); err != nil || size != input.Size(bytes) {
			t.Fatalf("%s reads as %d (%v)", kilobytes, size, err)
		}
		if err := size.UnmarshalText([]byte(text)); err != nil {
			wantOneLine(t, err)
			return
		}
		if size < 0 {
			t.Fatalf("%q overflowed to %d", text, size)
		}
		if err := again.UnmarshalText([]byte(size.String())); size <= 1024*input.GiB && (err != nil || again != size) {
			t.Fatalf("%q is written %s, and then reads as %d (%v)", text, size, again, err)
		}
	})
}

// Tokens that are accepted are all of the list and can be sent in a header. An error quotes nothing.
func FuzzTokens(f *testing.F) {
	for _, seed := range []string{
		token, token + ",\r\n " + otherToken + ",", ",", "short", `"` + token + `"`, token + " " + token, token + "é",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		var tokens config.Tokens
		if err := tokens.UnmarshalText([]byte(list + "\n")); err != nil {
			wantOneLine(t, err)
			marked := strings.NewReplacer(",", "~,", "\n", "~\n").Replace("~" + list)
			if err := tokens.UnmarshalText([]byte(marked)); err != nil && strings.Contains(err.Error(), "~") {
				t.Fatalf("the error %q quotes a token", err)
			}
			return
		}
		if want := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }); !slices.Equal(tokens, want) {
			t.Fatalf("got %q, want %q", tokens, want)
		}
		for _, token := range tokens {
			if len(token) < 16 || !httpguts.ValidHeaderFieldValue(token) {
				t.Fatalf("accepted %q", token)
			}
		}
	})
}

// Each network holds the address that it was written with, in the form in which that is dialled.
func FuzzNetworks(f *testing.F) {
	for _, seed := range []string{
		"10.1.2.3/8, ::1,", "127.0.0.1\r\nfd00::/8", "::ffff:10.0.0.1", "::ffff:10.0.0.0/104", "fe80::1%eth0/64",
		"::0%/", "10.0.0.0/33", "*",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		var networks config.Networks
		if err := networks.UnmarshalText([]byte(list)); err != nil {
			wantOneLine(t, err)
			return
		}
		items := slices.DeleteFunc(strings.Split(strings.ReplaceAll(list, "\n", ","), ","),
			func(item string) bool { return strings.TrimSpace(item) == "" })
		if len(items) != len(networks) {
			t.Fatalf("got %v from %q", networks, items)
		}
		for i, item := range items {
			written, _, _ := strings.Cut(strings.TrimSpace(item), "/")
			address, err := netip.ParseAddr(written)
			if err != nil || !networks[i].Contains(address.Unmap()) || networks[i] != networks[i].Masked() {
				t.Fatalf("%q reads as %v (%v)", item, networks[i], err)
			}
		}
	})
}
