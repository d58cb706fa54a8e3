package cloudauth

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// staticLife is how long keys that don't expire are kept, so that a file that is replaced gets read.
const staticLife = 20 * time.Minute

// AWS signs req, whose headers are final, and its body with Signature Version 4.
func (id *Identity) AWS(req *http.Request, body []byte, region, service string) error {
	keys, err := id.keys.get(req.Context(), region)
	if err != nil {
		return err
	}
	// VPC Lattice refuses a request whose body is signed.
	hash := "UNSIGNED-PAYLOAD"
	if service != "vpc-lattice-svcs" {
		sum := sha256.Sum256(body)
		hash = hex.EncodeToString(sum[:])
	}
	req.Header.Set("X-Amz-Content-Sha256", hash)
	// The signer leaves the query sorted, which would reorder the values of a repeated name. AWS sorts it for itself.
	query := escapeQuery(req.URL.RawQuery)
	req.URL.RawQuery = query
	defer func() { req.URL.RawQuery = query }()
	return id.signer.SignHTTP(req.Context(), keys, req, hash, service, region, time.Now(), func(o *v4.SignerOptions) {
		// The other services escape the path a second time.
		o.DisableURIPathEscaping = service == "s3"
	})
}

// escapeQuery writes each name and value as the signature has it, so that AWS can read
// it in only one way. The signer would drop a pair that has a bare semicolon.
func escapeQuery(query string) string {
	var pairs []string
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		parts := strings.SplitN(pair, "=", 2)
		for i, part := range parts {
			if plain, err := url.QueryUnescape(part); err == nil {
				part = plain
			}
			parts[i] = strings.ReplaceAll(url.QueryEscape(part), "+", "%20")
		}
		pairs = append(pairs, strings.Join(parts, "="))
	}
	return strings.Join(pairs, "&")
}

func fetchAWSKeys(ctx context.Context, region string) (keys aws.Credentials, expires time.Time, err error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithLogger(logging.Nop{}))
	if err == nil {
		keys, err = settings.Credentials.Retrieve(ctx)
	}
	if err != nil {
		status := 0
		if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
			status = answer.HTTPStatusCode()
		}
		return keys, expires, failure("AWS", err, status, "give it a task role or an instance role, or set the AWS_* variables")
	}
	if !keys.CanExpire {
		keys.Expires = time.Now().Add(staticLife)
	}
	return keys, keys.Expires, nil
}
