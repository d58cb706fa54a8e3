package pgtest

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/localpg"
)

// site is a server, and what profiles need beside it. Those parts are made on first use.
type site struct {
	server *localpg.Server

	// making guards templates, which has those that exist.
	making    sync.Mutex
	templates map[template]bool

	mu     sync.Mutex
	pooler *localpg.Pooler
}

// sites has the site behind each address: a server's own, its pooler's and its proxies'.
var sites = struct {
	sync.Mutex
	at map[string]*site
}{at: map[string]*site{}}

func startSite(options localpg.Options) (*site, error) {
	options.BinDir = os.Getenv("SLUICE_PG_BIN")
	server, err := localpg.Start(context.Background(), options)
	if err != nil {
		return nil, err
	}
	s := &site{server: server, templates: map[template]bool{}}
	if options.Primary == nil {
		address, _ := url.Parse(server.URL("")) // It is the server's own.
		password, _ := address.User.Password()
		if err := s.setPassword(address.User.Username(), password); err != nil {
			return nil, errors.Join(err, server.Crash())
		}
	}
	register(server.URL(""), s)
	return s, nil
}

func (s *site) close() error {
	unregister(s.server.URL(""))
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if s.pooler != nil {
		unregister(s.pooler.URL(""))
		err = s.pooler.Stop()
	}
	return errors.Join(err, s.server.Crash()) // A checkpoint would be wasted.
}

// pooledURL is the server's URL by way of its pooler.
func (s *site) pooledURL(t testing.TB, database string) string {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pooler == nil {
		pooler, err := s.server.StartPooler(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		s.pooler = pooler
		register(pooler.URL(""), s)
	}
	return s.pooler.URL(database)
}

// execute runs statements as the superuser. It outlives a test's context.
func (s *site) execute(database, statements string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.server.URL(database))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statements)
	return err
}

// setPassword stores a SCRAM verifier with one round of hashing. With the usual 4,096, signing in is much of a test's work.
func (s *site) setPassword(role, password string) error {
	salt := []byte("pgtest")
	salted, err := pbkdf2.Key(sha256.New, password, salt, 1, sha256.Size)
	if err != nil {
		return err
	}
	derive := func(name string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(name))
		return mac.Sum(nil)
	}
	stored, encode := sha256.Sum256(derive("Client Key")), base64.StdEncoding.EncodeToString
	return s.execute("postgres", fmt.Sprintf("alter role %s password 'SCRAM-SHA-256$1:%s$%s:%s'",
		role, encode(salt), encode(stored[:]), encode(derive("Server Key"))))
}

// split returns a URL's first address and its database, or nothing if it is not a URL.
func split(databaseURL string) (address, database string) {
	u, err := url.Parse(databaseURL)
	if err != nil {
		return "", ""
	}
	address, _, _ = strings.Cut(u.Host, ",")
	return address, strings.TrimPrefix(u.Path, "/")
}

func register(databaseURL string, s *site) {
	address, _ := split(databaseURL)
	sites.Lock()
	defer sites.Unlock()
	sites.at[address] = s
}

func unregister(databaseURL string) { register(databaseURL, nil) }

// alias notes that one URL leads where another does.
func alias(databaseURL, sameAs string) {
	s, _ := locate(sameAs)
	register(databaseURL, s)
}

// locate returns the site that a URL leads to, if it is one of ours, and the URL's database.
func locate(databaseURL string) (*site, string) {
	address, database := split(databaseURL)
	sites.Lock()
	defer sites.Unlock()
	return sites.at[address], database
}

func siteOf(t testing.TB, server *localpg.Server) *site {
	t.Helper()
	s, _ := locate(server.URL(""))
	if s == nil {
		t.Fatal("the server must come from pgtest.Server")
	}
	return s
}
