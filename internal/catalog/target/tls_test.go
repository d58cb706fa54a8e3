package target_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestTLSIsReadAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	own, other := sluicetest.NewCertificate(t, "own"), sluicetest.NewCertificate(t, "other")
	fault := func(url, cert, key string) string {
		fields, _, err := input.Object(fmt.Appendf(nil, `{"url": %q, "tls": {"cert": %s, "key": %s}}`, url, cert, key))
		if err == nil {
			err = target.Target{Name: "t"}.Check(fields)
		}
		return fmt.Sprint(err)
	}
	const url = "https://app.example.com"
	quote := func(text string) string { return fmt.Sprintf("%q", text) }
	for _, lineBreak := range []string{"\n", "\r\n", "\n    ", " ", "", `\n`} {
		saved := func(text string) string {
			return quote("\ufeffBag Attributes\n" + strings.ReplaceAll(text, "\n", lineBreak))
		}
		if got := fault(url, saved(own.Cert+other.Cert), saved(own.Cert+own.Key)); got != "<nil>" {
			t.Errorf("with %q between lines: %s", lineBreak, got)
		}
	}
	for want, got := range map[string]string{
		"tls.key: can't be read, or is not the key":  fault(url, quote(own.Cert), quote(other.Key)),
		"tls.key: is needed":                         fault(url, quote(own.Cert), "null"),
		"tls.cert: is needed":                        fault(url, "null", quote(own.Key)),
		"tls.cert: holds a private key":              fault(url, quote(own.Cert+own.Key), quote(own.Key)),
		"tls.cert: must be the text of a PEM file":   fault(url, `"/etc/client.pem"`, quote(own.Key)),
		"tls.cert: certificate 1 can't be read":      fault(url, quote(own.Cert[:93]+own.Cert[158:]), quote(own.Key)),
		"tls.cert: is longer than":                   fault(url, quote(strings.Repeat(own.Cert, 80)), quote(own.Key)),
		"tls.key: is locked with a passphrase":       fault(url, quote(own.Cert), quote(strings.ReplaceAll(own.Key, "PRIVATE", "ENCRYPTED PRIVATE"))),
		"tls.key: holds 2 keys":                      fault(url, quote(own.Cert), quote(own.Key+other.Key)),
		"tls.key: *** keeps a stored key":            fault(url, quote(own.Cert), `"***"`),
		"url: must begin with https:// for a target": fault("http://app.example.com", quote(own.Cert), quote(own.Key)),
	} {
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
