// Package cloudauth proves a dispatcher's cloud identity to its targets, with the vendors' own libraries.
//
// Credentials are looked for only when a request first needs them. That doesn't pass the address
// guard, so nothing that a user gives may choose where it goes. No error quotes a credential source.
package cloudauth

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// Identity is the process's ambient credentials. It is safe for concurrent use.
type Identity struct {
	// tokens are by audience, and keys by region.
	tokens *cache[string]
	keys   *cache[aws.Credentials]
	signer *v4.Signer

	stop     context.CancelFunc
	fetching sync.WaitGroup
}

// New returns an Identity, which the caller should Close.
func New() *Identity {
	ctx, stop := context.WithCancel(context.Background())
	id := &Identity{signer: v4.NewSigner(), stop: stop}
	start := func(fetch func(context.Context)) { id.fetching.Go(func() { fetch(ctx) }) }
	id.tokens, id.keys = newCache(fetchGoogleToken, start), newCache(fetchAWSKeys, start)
	return id
}

// Close ends the fetches that are under way. No request may follow it.
func (id *Identity) Close() {
	id.stop()
	id.fetching.Wait()
}

// failure says that credentials could not be had. Of the cause it tells only the source's status, if it gave one.
func failure(what string, cause error, status int, advice string) error {
	why := "none were found"
	switch {
	case status != 0:
		why = fmt.Sprintf("their source answered %d", status)
	case errors.Is(cause, context.DeadlineExceeded):
		why = "their source did not answer"
	}
	return fmt.Errorf("auth: the dispatcher has no %s credentials: %s; %s", what, why, advice)
}
