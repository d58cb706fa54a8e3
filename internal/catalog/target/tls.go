package target

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/wire"
)

const maxPEM = 32 << 10

// TLS has the authorities that a target's certificate must come from, and the certificate that Sluice shows it. All are in PEM.
type TLS struct {
	CA   string `json:"ca,omitempty"`
	Cert string `json:"cert,omitempty"`
	Key  string `json:"key,omitempty" doc:"Shown as ***."`
}

var tlsFields = wire.Fields[TLS]{
	{Name: "ca", Is: wire.Text, Doc: "The authorities to trust, in place of the system's.",
		Read: func(t *TLS, v input.Value) error { return set(&t.CA, "", v, readCertificates) }},
	{Name: "cert", Is: wire.Text, Doc: "The client certificate, and then any intermediates.",
		Read: func(t *TLS, v input.Value) error { return set(&t.Cert, "", v, readCertificates) }},
	{Name: "key", Is: wire.Text, Doc: "Its private key. *** keeps the stored one.",
		Read: func(t *TLS, v input.Value) error { return set(&t.Key, "", v, readPrivateKey) }},
}

var (
	pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)
	// pemSpace is what a file, a YAML block, a shell or a one-line field makes of the line breaks.
	pemSpace = regexp.MustCompile(`\s|\\[rn]`)
)

// readPEM returns the blocks whose type ends in kind.
func readPEM(v input.Value, kind string) (blocks []*pem.Block, err error) {
	text, err := v.TextUpTo(maxPEM)
	if err != nil {
		return nil, err
	}
	for _, match := range pemBlock.FindAllStringSubmatch(text, -1) {
		isKey := strings.HasSuffix(match[1], "PRIVATE KEY")
		switch content, err := base64.StdEncoding.DecodeString(pemSpace.ReplaceAllString(match[2], "")); {
		case isKey && kind != "PRIVATE KEY":
			return nil, v.Errorf("holds a private key, and this field is not kept secret; give the key as tls.key")
		case isKey && strings.Contains(match[0], "ENCRYPTED"):
			return nil, v.Errorf("is locked with a passphrase; remove that with `openssl pkey -in key.pem`")
		case !strings.HasSuffix(match[1], kind):
		case err != nil:
			return nil, v.Errorf("is damaged: what stands between BEGIN and END is not base64")
		default:
			blocks = append(blocks, &pem.Block{Type: match[1], Bytes: content})
		}
	}
	if blocks == nil {
		return nil, v.Errorf("must be the text of a PEM file, from -----BEGIN %s----- to its END line", kind)
	}
	return blocks, nil
}

func readCertificates(v input.Value) (string, error) {
	blocks, err := readPEM(v, "CERTIFICATE")
	var text []byte
	for i, block := range blocks {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return "", v.Errorf("certificate %d can't be read: %s", i+1, strings.TrimPrefix(err.Error(), "x509: "))
		}
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: block.Bytes})...)
	}
	return string(text), err
}

func readPrivateKey(v input.Value) (string, error) {
	if text, _ := v.TextUpTo(maxPEM); text == Masked { // readPEM reports the error.
		return Masked, nil
	}
	blocks, err := readPEM(v, "PRIVATE KEY")
	if err != nil {
		return "", err
	}
	if len(blocks) > 1 {
		return "", v.Errorf("holds %d keys; give only that of tls.cert", len(blocks))
	}
	return string(pem.EncodeToMemory(blocks[0])), nil
}

// settleTLS puts the stored key in the place of a masked one, and checks the parts together.
func (e *edit) settleTLS() error {
	if e.TLS.Key == Masked {
		if e.oldKey == "" {
			return problem.Invalid.Errorf("tls.key: %s keeps a stored key, and this target has none; give the key", Masked)
		}
		e.TLS.Key = e.oldKey
	}
	switch {
	case e.TLS == TLS{}:
		return nil
	case !strings.HasPrefix(originName(e.URL), "https:"):
		return problem.Invalid.Errorf("url: must begin with https:// for a target that has tls")
	case e.TLS.Cert != "" && e.TLS.Key == "":
		return problem.Invalid.Errorf("tls.key: is needed with a certificate")
	case e.TLS.Cert == "" && e.TLS.Key != "":
		return problem.Invalid.Errorf("tls.cert: is needed with a key")
	case e.TLS.Cert != "" && IsAuto(e.Name):
		return problem.Invalid.Errorf("tls.cert: an automatic target has none, since any job may choose its path; make a named target")
	}
	if _, err := e.TLS.config(); err != nil {
		return problem.Invalid.Errorf("%v", err)
	}
	return nil
}

// config has only the authorities and the certificate. It is nil for the zero TLS.
func (t TLS) config() (config *tls.Config, err error) {
	if t == (TLS{}) {
		return nil, nil
	}
	config = &tls.Config{}
	if t.CA != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(t.CA))
	}
	if t.Cert != "" {
		pair, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key))
		if err != nil {
			return nil, errors.New("tls.key: can't be read, or is not the key of the first certificate in tls.cert")
		}
		// With Certificates, Go would show none to a server whose list of authorities lacks the issuer, and hide the cause.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config, nil
}

// TLSConfig returns what a loaded target adds to the settings of TLS, or nil. It is the same pointer each time.
func (t *Target) TLSConfig() (*tls.Config, error) {
	if t.tlsConfig == nil {
		return nil, nil
	}
	return t.tlsConfig()
}
