package db

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// scheme matches libpq's, and those of JDBC, SQLAlchemy and the PostGIS adapters.
var scheme = regexp.MustCompile(`(?i)^(jdbc:)?(?:postgres(?:ql)?|postgis)(\+\w+)?://`)

// synonyms are other clients' names for pgx's parameters, in lower case.
var synonyms = map[string]string{
	"applicationname": "application_name", "channelbinding": "channel_binding", "connecttimeout": "connect_timeout", "username": "user",
}

// sslModes are from the weakest to the strongest.
var sslModes = []string{"", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"}

// query is a URL's parameters. Their values stay percent-encoded.
type query map[string]string

func (q query) take(name string) string {
	defer delete(q, name)
	return q[name]
}

// translate rewrites another client's URL as libpq's. It leaves what it doesn't know for pgx or the server to refuse.
func translate(url string) string {
	match := scheme.FindStringSubmatch(url)
	if match == nil {
		return url
	}
	url = "postgres://" + url[len(match[0]):]
	jdbc, sqlAlchemy := match[1] != "", match[2] != ""
	address := afterUserinfo.FindString(url)
	q := query{}
	for pair := range strings.FieldsFuncSeq(strings.TrimPrefix(url[len(address):], "?"), func(r rune) bool { return r == '&' }) {
		name, value, whole := strings.Cut(pair, "=")
		// The server's settings, too, are named in any case.
		name = strings.ToLower(name)
		switch {
		case !whole && name == "ssl":
			value = "true"
		case !whole:
			return url
		case jdbc || sqlAlchemy:
			value = strings.ReplaceAll(value, "+", "%20")
		}
		q[cmp.Or(synonyms[name], name)] = strings.ReplaceAll(value, "=", "%3D")
	}

	q.translateTLS(jdbc)
	if q["pgbouncer"] == "true" {
		q["default_query_exec_mode"] = cmp.Or(q["default_query_exec_mode"], "cache_describe")
	}
	if kind := q["targetservertype"]; kind == "primary" || kind == "master" {
		q["target_session_attrs"] = "primary"
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(q)) {
		pairs = append(pairs, name+"="+q[name])
	}
	return address + "?" + strings.Join(pairs, "&")
}

// translateTLS sets sslmode to the strongest that any parameter asks for.
func (q query) translateTLS(jdbc bool) {
	stated, ssl := sslMode(q.take("sslmode")), strings.ToLower(q.take("ssl"))
	required, accept := q.take("requiressl"), q.take("sslaccept")
	asked := []string{stated}

	// JDBC's own factories check as the mode says. Another's rules can't be known.
	factory, ours := strings.CutPrefix(q["sslfactory"], "org.postgresql.ssl.")
	if ours && slices.Contains([]string{"NonValidatingFactory", "DefaultJavaSSLFactory", "LibPQFactory"}, factory) {
		delete(q, "sslfactory")
	}
	switch {
	case ssl == "false", ssl == "0":
		asked = append(asked, "disable")
	case ssl != "true" && ssl != "1":
		asked = append(asked, sslMode(ssl))
	// libpq takes ssl=true for require. JDBC checks the certificate unless told otherwise, as node-postgres does for ssl=1.
	case stated == "" && factory != "NonValidatingFactory" && (jdbc || ssl == "1"):
		asked = append(asked, "verify-full")
	default:
		asked = append(asked, "require")
	}
	if required == "1" {
		asked = append(asked, "require")
	}

	// Prisma's sslcert is the server's CA, and its sslaccept matters only if TLS is used.
	if q["sslcert"] != "" && q["sslkey"] == "" && q["sslrootcert"] == "" && !keyElsewhere(q) {
		q["sslrootcert"] = q.take("sslcert")
	}
	if accept != "" && accept != "accept_invalid_certs" && stated != "disable" {
		asked = append(asked, "verify-full")
	}

	// A mode that is unknown ranks highest, so that pgx refuses it.
	rank := func(mode string) uint { return uint(slices.Index(sslModes, mode)) }
	if mode := slices.MaxFunc(asked, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) }); mode != "" {
		q["sslmode"] = mode
	}
}

// keyElsewhere reports whether sslcert may be a client's certificate, whose key pgx finds without the URL.
func keyElsewhere(q query) bool {
	home, _ := os.UserHomeDir() // Without one there is no such file.
	_, err := os.Stat(filepath.Join(home, ".postgresql", "postgresql.key"))
	return err == nil || os.Getenv("PGSSLKEY") != "" || q["service"] != ""
}

func sslMode(value string) string {
	value = strings.ReplaceAll(strings.ToLower(value), "_", "-")
	// node-postgres's way to ask for TLS with any certificate.
	if value == "no-verify" {
		return "require"
	}
	return value
}
