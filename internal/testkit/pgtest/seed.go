package pgtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/sluice/sluice/internal/localpg"
)

// seed makes one stopped, empty cluster for the test binary, and returns its directory.
var seed = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(shared.dir, "seed")
	server, err := localpg.Start(context.Background(), localpg.Options{
		Dir: dir, BinDir: os.Getenv("SLUICE_PG_BIN"), Settings: map[string]string{"fsync": "off"},
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "postgres"), server.Stop()
})

// copySeed puts an empty cluster in dir, at a tenth of the cost of initdb.
func copySeed(dir string) error {
	from, err := seed()
	if err != nil {
		return err
	}
	if out, err := exec.Command("cp", "-Rp", from, dir).CombinedOutput(); err != nil {
		return fmt.Errorf("cp: %w: %s", err, out)
	}
	return nil
}
