package cli

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/sluice/sluice/internal/base/yamljson"
	"github.com/sluice/sluice/internal/wire"
)

// stdin is the file name that stands for standard input.
const stdin = "-"

func displayName(name string) string {
	if name == stdin {
		return "standard input"
	}
	return escape(name, "")
}

// open opens a file, or standard input. Both it and a read may wait for ever on a pipe.
func (a *app) open(name string) (io.ReadCloser, error) {
	if name == stdin {
		return io.NopCloser(a.process.Stdin), nil
	}
	return os.Open(name)
}

// modeOf returns the kind of file that open would read.
func (a *app) modeOf(name string) fs.FileMode {
	if name == stdin {
		return mode(a.process.Stdin)
	}
	if info, err := os.Stat(name); err == nil {
		return info.Mode()
	}
	return fs.ModeIrregular
}

func unreadable(name string, err error) error {
	return fmt.Errorf("can't read %s: %w", displayName(name), withoutPath(err))
}

// readFile returns the bytes of a file that fits in a request.
func (a *app) readFile(ctx context.Context, name string) ([]byte, error) {
	var content []byte
	done := make(chan error, 1)
	// A read can't be canceled, so after an interrupt this ends with the process.
	go func() {
		file, err := a.open(name)
		if err == nil {
			defer file.Close()
			content, err = io.ReadAll(io.LimitReader(file, wire.MaxRequest+1))
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, errInterrupted
	case err := <-done:
		switch {
		case ctx.Err() != nil: // The signal may have ended the writer early too.
			return nil, errInterrupted
		case err != nil:
			return nil, unreadable(name, err)
		case len(content) > wire.MaxRequest:
			return nil, unfitf("%s is over the limit of 32 MiB for a request", displayName(name))
		}
		return content, nil
	}
}

// readSettings returns a file of JSON or YAML as JSON.
func (a *app) readSettings(ctx context.Context, name string) ([]byte, error) {
	content, err := a.readFile(ctx, name)
	if err != nil {
		return nil, err
	}
	if content, err = yamljson.Convert(name, content); err != nil {
		return nil, unfitf("%s: %w", displayName(name), err)
	}
	return content, nil
}
