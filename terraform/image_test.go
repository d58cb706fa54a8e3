//go:build deploy

// Package terraform_test runs the image and the docker module for real. .ci/deploy sets the stage and runs it.
package terraform_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const image = "localhost/sluice"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// command returns a program's standard output.
func command(t *testing.T, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s%s", name, args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func TestMain(m *testing.M) {
	if os.Getenv("CONTAINERS_STORAGE_CONF") == "" {
		panic("run .ci/deploy, which gives these tests a podman of their own")
	}
	os.Exit(m.Run())
}

func TestTheImageIsSmallAndBare(t *testing.T) {
	var facts []struct {
		Size        int
		User        string
		Healthcheck struct{ Test []string }
	}
	check(t, json.Unmarshal([]byte(command(t, "podman", "image", "inspect", image)), &facts))
	t.Logf("%.1f MB", float64(facts[0].Size)/1e6)
	if f := facts[0]; f.Size >= 60e6 || f.User != "65532:65532" || !slices.Equal(f.Healthcheck.Test, []string{"CMD", "sluice", "probe"}) {
		t.Errorf("the image is %+v", f)
	}

	root := command(t, "podman", "image", "mount", image)
	files := strings.Fields(command(t, "find", root, "!", "-type", "d", "-size", "+0", "-printf", "%P\n"))
	want := []string{"LICENSE", "etc/ssl/certs/ca-certificates.crt", "usr/local/bin/dispatcher", "usr/local/bin/enqueue-api", "usr/local/bin/sluice"}
	if slices.Sort(files); !slices.Equal(files, want) {
		t.Errorf("it has the files %v", files)
	}
	if version := command(t, "podman", "run", "--rm", "--network", "host", image, "sluice", "version"); !strings.Contains(version, "0.0.0-test") {
		t.Errorf("its version is %q", version)
	}
}

// This is what compose.yaml does.
func TestTheImageKeepsAKeyInAVolume(t *testing.T) {
	var keys []string
	for range 2 {
		command(t, "podman", "run", "--rm", "--network", "host", "--volume", "keys:/keys", image, "sluice", "key", "--file", "/keys/sluice")
		key, err := os.ReadFile(command(t, "podman", "volume", "inspect", "--format", "{{.Mountpoint}}", "keys") + "/sluice")
		check(t, err)
		keys = append(keys, string(key))
	}
	command(t, "podman", "volume", "rm", "keys")
	if len(keys[0]) != 45 || keys[1] != keys[0] {
		t.Errorf("want the same key twice, got %q", keys)
	}
}
