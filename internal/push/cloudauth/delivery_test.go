package cloudauth_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// TestMain leaves the libraries no way to a real metadata server or to this machine's credentials,
// in this process or a child. Google's asks no other host once GCE_METADATA_HOST is set.
func TestMain(m *testing.M) {
	nowhere := httptest.NewServer(http.NotFoundHandler())
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); regexp.MustCompile(`^(AWS|GOOGLE|GCE|CLOUDSDK)_`).MatchString(name) {
			must(os.Unsetenv(name))
		}
	}
	for name, value := range map[string]string{
		"GCE_METADATA_HOST":         nowhere.Listener.Addr().String(),
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_EC2_METADATA_SERVICE_ENDPOINT": nowhere.URL, "AWS_ENDPOINT_URL": nowhere.URL,
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		must(os.Setenv(name, value))
	}
	code := sluicetest.Main(m)
	nowhere.Close()
	os.Exit(code)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

const keyID, secretKey, sessionToken = "ASIAEXAMPLE", "hush-secret", "hush-session"

// cloud is a mock of Google's metadata server and of the endpoint that gives an ECS task its keys.
type cloud struct {
	*sluicetest.Cluster
	receiver   *sluicetest.Receiver
	dispatcher *sluicetest.Process
	asked      atomic.Int32
	refusing   atomic.Bool
}

func googleToken(audience string) string {
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	return part(`{"alg":"RS256"}`) + "." + part(fmt.Sprintf(`{"aud":%q,"exp":4102444800}`, audience)) + ".hush"
}

func newCloud(t *testing.T) *cloud {
	t.Parallel()
	c := &cloud{Cluster: sluicetest.New(t), receiver: sluicetest.NewReceiver(t, nil)}
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.asked.Add(1)
		switch {
		case c.refusing.Load():
			http.Error(w, "hush, no", http.StatusForbidden)
		case r.URL.Path == "/task":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": %q, "Token": %q, "Expiration": %q}`,
				keyID, secretKey, sessionToken, time.Now().Add(6*time.Hour).UTC().Format(time.RFC3339))
		case strings.HasSuffix(r.URL.Path, "/service-accounts/default/identity") && r.Header.Get("Metadata-Flavor") == "Google":
			fmt.Fprint(w, googleToken(r.FormValue("audience")))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(source.Close)
	c.dispatcher = c.DispatcherProcess("GCE_METADATA_HOST="+source.Listener.Addr().String(),
		"AWS_CONTAINER_CREDENTIALS_FULL_URI="+source.URL+"/task",
		"SLUICE_LOG_LEVEL=debug", "GOOGLE_SDK_GO_LOGGING_LEVEL=debug")
	t.Cleanup(func() {
		if strings.Contains(c.dispatcher.Output.String(), "hush") {
			t.Error("the log has a credential, or what their source said")
		}
	})
	return c
}

// deliver returns the request that a job makes.
func (c *cloud) deliver(spec string) sluicetest.Delivery {
	c.Await(c.Enqueue(spec), "succeeded")
	all := c.receiver.Deliveries()
	return all[len(all)-1]
}

func TestATargetGetsAGoogleTokenForItsAudience(t *testing.T) {
	c := newCloud(t)
	c.Target("plain", c.receiver.URL, "")
	if d := c.deliver(`{"target": "plain"}`); d.Header.Get("Authorization") != "" || c.asked.Load() != 0 {
		t.Error("a target with no auth made the dispatcher look for credentials")
	}

	c.Target("run", c.receiver.URL+"/path?x=1", `"auth": {"type": "google_oidc"}`)
	c.Target("named", c.receiver.URL, `"auth": {"type": "google_oidc", "audience": "a&b=c"}, "headers": {"authorization": "Basic own"}`)
	c.EnqueueMany(40, func(int) string { return `{"target": "run"}` })
	c.AwaitDrained()
	const forged = `"headers": {"Authorization": "mine", "X-Serverless-Authorization": "mine"}`
	for target, want := range map[string][2]string{
		"run":   {"Bearer " + googleToken(c.receiver.URL), ""},
		"named": {"Basic own", "Bearer " + googleToken("a&b=c")},
	} {
		h := c.deliver(`{"target": "` + target + `", ` + forged + `}`).Header
		if got := [2]string{h.Get("Authorization"), h.Get("X-Serverless-Authorization")}; got != want || h.Get("Webhook-Signature") == "" {
			t.Errorf("%s got %q, want %q", target, got, want)
		}
	}
	if n := c.asked.Load(); n != 2 {
		t.Errorf("the metadata server was asked %d times, want once for each audience", n)
	}
}

// escape is the specification's UriEncode.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// sigV4 works out the Authorization header that AWS would expect, from the request as it arrived.
func sigV4(d sluicetest.Delivery, host, region, service string) string {
	_, signed, _ := strings.Cut(d.Header.Get("Authorization"), "SignedHeaders=")
	signed, _, _ = strings.Cut(signed, ",")
	var headers strings.Builder
	for name := range strings.SplitSeq(signed, ";") {
		value := strings.Join(strings.Fields(d.Header.Get(name)), " ")
		if name == "host" {
			value = host
		}
		headers.WriteString(name + ":" + value + "\n")
	}
	path, rawQuery, _ := strings.Cut(d.URI, "?")
	if service != "s3" {
		path = strings.ReplaceAll(escape(path), "%2F", "/")
	}
	query, err := url.ParseQuery(rawQuery)
	must(err)
	var pairs []string
	for name, values := range query {
		for _, value := range values {
			pairs = append(pairs, escape(name)+"="+escape(value))
		}
	}
	slices.Sort(pairs)
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	payload := hash(d.Body)
	if service == "vpc-lattice-svcs" {
		payload = "UNSIGNED-PAYLOAD"
	}
	if d.Header.Get("X-Amz-Content-Sha256") != payload {
		return "an X-Amz-Content-Sha256 of " + payload
	}
	request := strings.Join([]string{d.Method, path, strings.Join(pairs, "&"), headers.String(), signed, payload}, "\n")

	date := d.Header.Get("X-Amz-Date")
	scope := []string{date[:8], region, service, "aws4_request"}
	key := []byte("AWS4" + secretKey)
	for _, part := range append(scope, "AWS4-HMAC-SHA256\n"+date+"\n"+strings.Join(scope, "/")+"\n"+hash(request)) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s", keyID, strings.Join(scope, "/"), signed,
		hex.EncodeToString(key))
}

func TestARequestToAWSIsSignedAsItArrives(t *testing.T) {
	c := newCloud(t)
	c.Target("lambda", c.receiver.URL,
		`"auth": {"type": "aws_sigv4", "region": "eu-north-1"}, "allow_overrides": true, "headers": {"X-Amz-Own": "1"}`)
	c.Target("s3", c.receiver.URL, `"auth": {"type": "aws_sigv4", "region": "eu-north-1", "service": "s3"}, "allow_overrides": true`)
	c.Target("vpc-lattice-svcs", c.receiver.URL,
		`"auth": {"type": "aws_sigv4", "region": "eu-north-1", "service": "vpc-lattice-svcs"}, "allow_overrides": true`)
	const query = `"url": "/run?mode=x&ids=1;2&n=2&n=1&flag&q=a+b=c"`
	if got, want := c.deliver(`{"target": "lambda", `+query+`}`).URI, "/run?mode=x&ids=1%3B2&n=2&n=1&flag&q=a%20b%3Dc"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, service := range []string{"lambda", "s3", "vpc-lattice-svcs"} {
		for _, options := range []string{
			query, `"headers": {"shopToken": "1", "content-type": "text/plain", "user-agent": "mine", "authorization": "mine"}`,
			`"body": {"a": "é"}`, `"method": "GET"`, `"url": "/a%20b/c%2Fd/~é?z=1&a=b+c&a=%2F&empty", "body_base64": "AP8="`,
			`"headers": {"Authorization": "mine", "x-amz-target": "Delete", "X-Amz-Date": "1", "X-Note": "a   b"}`,
		} {
			d := c.deliver(`{"target": "` + service + `", ` + options + `}`)
			got, want := d.Header.Get("Authorization"), sigV4(d, strings.TrimPrefix(c.receiver.URL, "http://"), "eu-north-1", service)
			if got != want || !strings.Contains(got, "host;") || !strings.Contains(got, "webhook-signature") {
				t.Errorf("%s, %s:\n got %s\nwant %s", service, options, got, want)
			}
			if h := d.Header; h.Get("X-Amz-Security-Token") != sessionToken || h.Get("X-Amz-Target") != "" ||
				(h.Get("X-Amz-Own") == "") == (service == "lambda") {
				t.Errorf("%s, %s: the headers are %v", service, options, h)
			}
		}
	}
	if n := c.asked.Load(); n != 1 {
		t.Errorf("the keys were fetched %d times", n)
	}
}

func TestAnEchoLeavesNoCredentialInTheJobOrItsCallback(t *testing.T) {
	c := newCloud(t)
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		// The second copy is beyond what an attempt keeps, so only the callback has it.
		fmt.Fprint(w, r.Header, strings.Repeat(".", 5000), r.Header)
	}))
	t.Cleanup(echo.Close)
	c.Target("told", c.receiver.URL, "")
	for auth, hinted := range map[string]bool{
		`{"type": "google_oidc"}`: true, `{"type": "google_oidc", "audience": "a"}`: false,
		`{"type": "aws_sigv4", "region": "us-east-1"}`: false,
	} {
		before := len(c.receiver.Deliveries())
		name := fmt.Sprint("echo", before)
		c.Target(name, echo.URL, `"auth": `+auth+`, "headers": {"X-Shop": "hush-of-target"}, "retry": {"max_attempts": 1}, "on_dead": "told"`)
		id := c.Enqueue(`{"target": "` + name + `", "headers": {"Cookie": "sid=hush-of-job"}}`)
		c.receiver.Await(before + 1)
		job := c.Call(200, "GET", "/v1/jobs/"+id, "").Body
		var callback struct {
			Response []byte `json:"response_base64"`
		}
		must(json.Unmarshal([]byte(c.receiver.Deliveries()[before].Body), &callback))
		for text, copies := range map[string]int{job: 1, string(callback.Response): 2} {
			if strings.Contains(text, "hush") || strings.Contains(text, "Signature=") || strings.Count(text, "X-Shop:[[redacted]]") != copies {
				t.Errorf("%s: got %s", auth, text)
			}
		}
		if strings.Contains(job, "set auth.audience") != hinted {
			t.Errorf("%s: want a hint only under the default audience, got %s", auth, job)
		}
	}
}

func TestWithoutCredentialsNothingIsSentAndTheTargetCountsAsDown(t *testing.T) {
	t.Parallel()
	for auth, want := range map[string]string{
		`{"type": "google_oidc"}`:                      "auth: the dispatcher has no Google credentials: their source answered 403",
		`{"type": "aws_sigv4", "region": "us-east-1"}`: "auth: the dispatcher has no AWS credentials: ",
	} {
		t.Run(auth, func(t *testing.T) {
			c := newCloud(t)
			c.refusing.Store(true)
			c.Target("t", c.receiver.URL, `"auth": `+auth)
			ids := c.EnqueueMany(30, func(int) string { return `{"target": "t"}` })
			var shown string
			pgtest.Eventually(t, "the breaker to open", func() bool {
				shown = c.Call(200, "GET", "/v1/targets/t", "").Body
				return strings.Contains(shown, `"down"`)
			})
			shown += c.Call(200, "GET", "/v1/jobs/"+ids[0], "").Body
			if !strings.Contains(shown, want) || strings.Contains(shown, "hush") {
				t.Errorf("got %s, want %s", shown, want)
			}
			if n := len(c.receiver.Deliveries()); n != 0 {
				t.Errorf("%d requests went out", n)
			}
			c.refusing.Store(false)
			c.receiver.Await(1)
		})
	}
}

func TestAJobOutlastsALackOfCredentials(t *testing.T) {
	c := newCloud(t)
	c.refusing.Store(true)
	var ids []string
	for name, breaker := range map[string]string{"off": `false`, "impatient": `{"give_up_after": "1s"}`} {
		c.Target(name, c.receiver.URL, `"auth": {"type": "google_oidc"}, "retry": {"max_attempts": 1}, "breaker": `+breaker)
		ids = append(ids, c.EnqueueMany(15, func(int) string { return `{"target": "` + name + `"}` })...)
	}
	c.AwaitCount(2, `select count(*) from (
		select from sluice.all_attempts a join sluice.jobs j on j.id = a.job_id
		group by j.target having max(a.started_at) - min(a.started_at) > interval '3 seconds') tried_for_long`)
	if ended, sent := c.Count("select count(*) from sluice.finished"), len(c.receiver.Deliveries()); ended+sent != 0 {
		t.Fatalf("with no credentials, %d jobs ended and %d were sent", ended, sent)
	}

	c.refusing.Store(false)
	for _, id := range ids {
		attempts := c.Await(id, "succeeded").Attempts
		for i, a := range attempts {
			if a.Number != 1 || a.Interrupted != (i < len(attempts)-1) {
				t.Errorf("attempt %d of %d is %+v", i+1, len(attempts), a)
			}
		}
	}
}
