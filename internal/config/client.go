package config

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
)

// defaultURL is where the API and `sluice dev` listen unless PORT says otherwise.
const defaultURL = "http://localhost:8080"

// clientVariables are read by the client commands. They often share a shell with a service, which passes over them.
var clientVariables = []string{"SLUICE_URL", "SLUICE_TOKEN", "SLUICE_TOKEN_FILE"}

// Client is the settings of the client commands.
type Client struct {
	// URL is what comes before /v1.
	URL string
	// Token may be empty, since `sluice dev` asks for none.
	Token string
}

// LoadClient reads the client's settings from environ. The services' settings, good or bad, don't matter to it.
func LoadClient(environ []string) (Client, error) {
	vars := variables(environ)
	if err := readFiles(vars, "SLUICE_TOKEN"); err != nil {
		return Client{}, err
	}
	c := Client{URL: strings.TrimRight(cmp.Or(vars["SLUICE_URL"], defaultURL), "/"), Token: vars["SLUICE_TOKEN"]}
	address, err := url.Parse(c.URL)
	switch {
	case err != nil, address.Scheme != "http" && address.Scheme != "https", address.Hostname() == "":
		return Client{}, errors.New("SLUICE_URL: is not an http or https address, such as " + defaultURL)
	case address.User != nil, strings.ContainsAny(c.URL, "?#"):
		return Client{}, errors.New("SLUICE_URL: can't have a user name, a password, a query or a fragment; the token goes in SLUICE_TOKEN")
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`,"'`, r) }):
		return Client{}, errors.New("SLUICE_TOKEN: must be one token, with no space, comma, quotation mark or character that is not ASCII")
	}
	return c, nil
}
