package cloudauth

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// source gives numbered values that last an hour, and takes a second over each.
type source struct {
	fetches atomic.Int32
	broken  atomic.Bool
	*cache[int32]
}

var errBroken = errors.New("broken")

func withSource(t *testing.T, test func(*testing.T, *source)) {
	synctest.Test(t, func(t *testing.T) {
		var fetching sync.WaitGroup
		defer fetching.Wait()
		s := new(source)
		s.cache = newCache(func(ctx context.Context, key string) (int32, time.Time, error) {
			n := s.fetches.Add(1)
			if key == "hangs" {
				<-ctx.Done()
				return 0, time.Time{}, ctx.Err()
			}
			time.Sleep(time.Second)
			if s.broken.Load() {
				return 0, time.Time{}, errBroken
			}
			return n, time.Now().Add(time.Hour), nil
		}, func(fetch func(context.Context)) { fetching.Go(func() { fetch(t.Context()) }) })
		test(t, s)
	})
}

func (s *source) expect(t *testing.T, want int32, wantErr error, wantWait time.Duration) {
	t.Helper()
	began := time.Now()
	got, err := s.get(t.Context(), "k")
	if waited := time.Since(began); err == nil && got != want || !errors.Is(err, wantErr) || waited != wantWait {
		t.Errorf("got %d, %v after %v; want %d, %v after %v", got, err, waited, want, wantErr, wantWait)
	}
}

func TestManyRequestsShareOneFetchAndNoneWaitsForARenewal(t *testing.T) {
	withSource(t, func(t *testing.T, s *source) {
		var requests sync.WaitGroup
		for range 50 {
			requests.Go(func() { s.expect(t, 1, nil, time.Second) })
		}
		requests.Wait()
		time.Sleep(29 * time.Minute)
		s.expect(t, 1, nil, 0)
		time.Sleep(2 * time.Minute)
		s.expect(t, 1, nil, 0)
		time.Sleep(2 * time.Second)
		s.expect(t, 2, nil, 0)
	})
}

func TestAFailingSourceIsNotHammeredAndOldCredentialsServeUntilTheyEnd(t *testing.T) {
	withSource(t, func(t *testing.T, s *source) {
		s.expect(t, 1, nil, time.Second)
		s.broken.Store(true)
		time.Sleep(40 * time.Minute)
		s.expect(t, 1, nil, 0)
		time.Sleep(15 * time.Minute)
		s.expect(t, 0, errBroken, time.Second)
		s.expect(t, 0, errBroken, 0)
		s.broken.Store(false)
		time.Sleep(fetchPause)
		s.expect(t, 4, nil, time.Second)
	})
}

func TestAHangingFetchHoldsUpNoOtherKeyAndNoRequestPastItsTimeout(t *testing.T) {
	withSource(t, func(t *testing.T, s *source) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		if _, err := s.get(ctx, "hangs"); err == nil || time.Since(began) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
		s.expect(t, 2, nil, time.Second)
	})
}

func TestCredentialsThatHaveRunOutAreForgotten(t *testing.T) {
	withSource(t, func(t *testing.T, s *source) {
		for i := range 200 {
			if _, err := s.get(t.Context(), strconv.Itoa(i)); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Hour)
		}
		if len(s.entries) > 20 {
			t.Errorf("it keeps %d entries", len(s.entries))
		}
	})
}
