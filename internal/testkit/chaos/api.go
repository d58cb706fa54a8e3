//go:build unix

package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/testkit/chaos/check"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// call sends a request to any of the APIs in via, and repeats it after a 503 or a broken connection.
func (r *round) call(ctx context.Context, via []string, method, path string, body []byte) (status int, answer []byte, err error) {
	err = persist(ctx, method+" "+path, func() (err error) {
		p := r.nodes[via[rand.IntN(len(via))]].process.Load()
		select {
		case <-p.ready:
		default:
			return fmt.Errorf("%s is not ready", p.name)
		}
		status, answer, err = r.send(ctx, method, "http://"+p.address+path, body)
		if err == nil && status == http.StatusServiceUnavailable {
			return fmt.Errorf("%s: %s", p.name, answer)
		}
		return err
	})
	return status, answer, err
}

func (r *round) send(ctx context.Context, method, url string, body []byte) (int, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Authorization", "Bearer "+sluicetest.AdminToken)
	response, err := r.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

func (r *round) putTargets(ctx context.Context) error {
	url := r.receiver.server.URL
	calls := [][3]string{
		{http.MethodPut, callbackTarget, `{"url": "` + url + `"}`},
		{http.MethodPost, callbackTarget + "/pause", ""},
	}
	for _, t := range targets {
		calls = append(calls, [3]string{http.MethodPut, t.Name, t.settings(url)})
	}
	for _, call := range calls {
		status, answer, err := r.call(ctx, apis, call[0], "/v1/targets/"+call[1], []byte(call[2]))
		if err != nil {
			return err
		}
		if status != http.StatusCreated && status != http.StatusOK {
			return fmt.Errorf("making the target %s: %s", call[1], answer)
		}
	}
	return nil
}

func (r *round) readJob(ctx context.Context, via []string, id string) (check.Reading, error) {
	status, answer, err := r.call(ctx, via, http.MethodGet, "/v1/jobs/"+id, nil)
	if err != nil || status == http.StatusNotFound {
		return check.Reading{}, err
	}
	var j struct {
		State      string
		FinishedAt *time.Time `json:"finished_at"`
		Attempts   []check.Attempt
	}
	if err := json.Unmarshal(answer, &j); err != nil || status != http.StatusOK {
		return check.Reading{}, fmt.Errorf("reading %s: %d %s", id, status, answer)
	}
	reading := check.Reading{State: j.State, Attempts: j.Attempts}
	if j.FinishedAt != nil {
		reading.FinishedAt = r.clock.at(*j.FinishedAt)
	}
	return reading, nil
}
