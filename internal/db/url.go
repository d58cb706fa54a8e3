package db

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// longestURL is far more than any needs, with a cloud's login token as its password too.
const longestURL = 16 << 10

var (
	// afterUserinfo splits a URL as pgx does, and captures its hosts and database.
	afterUserinfo = regexp.MustCompile(`^postgres(?:ql)?://(?:[^@/]*@)?([^?]*)`)
	// encodedWhole matches user:password that was percent-encoded with its colon.
	encodedWhole  = regexp.MustCompile(`^postgres://[^:@/?]*%3[aA][^:@/]*@`)
	parameterName = regexp.MustCompile(`^[\w.]+$`)
	addressList   = regexp.MustCompile(`^[[:xdigit:].:,]+$`)
	credentials   = regexp.MustCompile(`(?i)(password|pwd)\s*=|://`)

	errMalformed = errors.New("is not a valid PostgreSQL connection string; write it as " +
		"postgres://user:password@host:5432/database, with @ / ? % in a name or password as %40 %2F %3F %25")
)

// CheckURL says whether url can be read, without quoting it: it holds a password.
func CheckURL(url string) error {
	_, err := parse(url)
	return err
}

// parse reads a connection string as libpq, or another common client, has it.
func parse(url string) (*pgxpool.Config, error) {
	if len(url) > longestURL {
		return nil, fmt.Errorf("is longer than %d bytes", longestURL)
	}
	url = translate(unquote(url))
	config, err := pgxpool.ParseConfig(url)
	if err == nil && onlyHostaddr(&config.ConnConfig.Config) {
		// With no host's name, libpq's hostaddr stands for it.
		separator := " "
		if afterUserinfo.MatchString(url) {
			separator = "&"
		}
		config, err = pgxpool.ParseConfig(url + separator + "host=" + config.ConnConfig.RuntimeParams["hostaddr"])
	}
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("a certificate, key or service file that it names can't be read: %w", file.Err)
	}
	if err != nil || misread(url, &config.ConnConfig.Config) {
		return nil, errMalformed
	}
	return config, takeClientParameters(&config.ConnConfig.Config)
}

// onlyHostaddr reports whether the URL gives addresses but no host, for which pgx has put in a socket's directory.
func onlyHostaddr(config *pgconn.Config) bool {
	return strings.HasPrefix(config.Host, "/") && addressList.MatchString(config.RuntimeParams["hostaddr"])
}

// unquote drops the quotation marks that Docker's --env-file keeps, and white space.
func unquote(url string) string {
	url = strings.TrimSpace(url)
	if last := len(url) - 1; last > 0 && url[0] == url[last] && (url[0] == '"' || url[0] == '\'') {
		return strings.TrimSpace(url[1:last])
	}
	return url
}

// misread reports whether some of the password may have been taken for a host, a user, a database or
// a parameter, all of which connection errors quote. pgx accepts nearly any text that has a "=".
func misread(url string, config *pgconn.Config) bool {
	if match := afterUserinfo.FindStringSubmatch(url); match != nil && strings.Contains(match[1], "@") {
		return true
	}
	if encodedWhole.MatchString(url) && config.Password == "" {
		return true
	}
	quoted := []string{config.Host, config.User, config.Database}
	for _, fallback := range config.Fallbacks {
		quoted = append(quoted, fallback.Host)
	}
	for name, value := range config.RuntimeParams {
		if !parameterName.MatchString(name) || !strings.HasSuffix(name, "application_name") && strings.Contains(value, "@") {
			return true
		}
		quoted = append(quoted, value)
	}
	return slices.ContainsFunc(quoted, credentials.MatchString)
}
