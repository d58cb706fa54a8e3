package main

import (
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

// histogram counts transactions by the middle of their bucket, in milliseconds.
type histogram map[float64]int64

// transactions reads how long a process's transactions of one kind have taken so far.
func (c *child) transactions(ctx context.Context, kind string) (histogram, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	// Only this format has the native histogram, with its narrow buckets.
	request.Header.Set("Accept", string(expfmt.NewFormat(expfmt.TypeProtoDelim)))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	for decoder := expfmt.NewDecoder(response.Body, expfmt.ResponseFormat(response.Header)); ; {
		var family dto.MetricFamily
		if err := decoder.Decode(&family); errors.Is(err, io.EOF) {
			return nil, errors.New("/metrics has no transaction times")
		} else if err != nil {
			return nil, err
		}
		for _, metric := range family.GetMetric() {
			if family.GetName() == "sluice_transaction_duration_seconds" && metric.GetLabel()[0].GetValue() == kind {
				return unpack(metric.GetHistogram()), nil
			}
		}
	}
}

func unpack(native *dto.Histogram) histogram {
	h, deltas := histogram{}, native.GetPositiveDelta()
	index, count := 0, int64(0)
	for _, span := range native.GetPositiveSpan() {
		index += int(span.GetOffset())
		for range span.GetLength() {
			count, deltas = count+deltas[0], deltas[1:]
			h[1000*math.Exp2((float64(index)-0.5)/math.Exp2(float64(native.GetSchema())))] = count
			index++
		}
	}
	return h
}

// since returns what h has counted that an earlier reading had not.
func (h histogram) since(earlier histogram) histogram {
	rest := maps.Clone(h)
	for bucket, count := range earlier {
		rest[bucket] -= count
	}
	return rest
}

// quantile of nothing is NaN.
func (h histogram) quantile(q float64) float64 {
	var total, below int64
	for _, count := range h {
		total += count
	}
	for _, bucket := range slices.Sorted(maps.Keys(h)) {
		if below += h[bucket]; below > 0 && float64(below) >= q*float64(total) {
			return bucket
		}
	}
	return math.NaN()
}
