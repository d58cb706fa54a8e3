package cloudauth

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials/idtoken"
	"cloud.google.com/go/compute/metadata"
)

// serverlessHeader is where Cloud Run looks first, so that an application can keep Authorization for itself.
const serverlessHeader = "X-Serverless-Authorization"

// Google gives req an identity token for the audience. With beside set, it leaves the header Authorization as it is.
func (id *Identity) Google(req *http.Request, audience string, beside bool) error {
	token, err := id.tokens.get(req.Context(), audience)
	if err != nil {
		return err
	}
	header := "Authorization"
	req.Header.Del(serverlessHeader)
	if beside {
		header = serverlessHeader
	}
	req.Header.Set(header, "Bearer "+token)
	return nil
}

// fetchGoogleToken finds the credentials anew each time, and so follows a key file that is replaced.
func fetchGoogleToken(ctx context.Context, audience string) (string, time.Time, error) {
	// Its own logger would write tokens, if GOOGLE_SDK_GO_LOGGING_LEVEL asked for that.
	credentials, err := idtoken.NewCredentials(&idtoken.Options{Audience: audience, Logger: slog.New(slog.DiscardHandler)})
	var token *auth.Token
	if err == nil {
		token, err = credentials.Token(ctx)
	}
	if err != nil {
		return "", time.Time{}, failure("Google", err, googleStatus(err), "run it as a service account, or set GOOGLE_APPLICATION_CREDENTIALS")
	}
	return token.Value, token.Expiry, nil
}

func googleStatus(err error) int {
	if answer, ok := errors.AsType[*metadata.Error](err); ok {
		return answer.Code
	}
	if answer, ok := errors.AsType[*auth.Error](err); ok && answer.Response != nil {
		return answer.Response.StatusCode
	}
	return 0
}
