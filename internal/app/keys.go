package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/base/seal"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/keyring"
	"github.com/sluice/sluice/internal/db"
)

func keyCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:     "key",
		Short:   "Make a key for SLUICE_ENCRYPTION_KEYS",
		Example: "  sluice key\n  sluice key --file /keys/sluice",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("file") {
				return ensureKeyFile(file)
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), seal.NewKey())
			return err
		},
	}
	cmd.Flags().StringVar(&file, "file", "", "write it to this `file`, unless that exists, and print nothing")
	return cmd
}

// ensureKeyFile never replaces a file, and leaves none that is half written: a lost key loses every secret that it has sealed.
func ensureKeyFile(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".key")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(seal.NewKey() + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func unsealCommand(ctx context.Context, p Process) *cobra.Command {
	return &cobra.Command{
		Use:   "unseal",
		Short: "Store all secrets at DATABASE_URL in the clear, to go back to a release without sealing",
		Long: "Opens every sealed secret with SLUICE_ENCRYPTION_KEYS, and stores it in the clear. " +
			"Stop the services first, since a dispatcher\nwith a key would seal them again.",
		Example: "  DATABASE_URL=postgres://owner@localhost/app SLUICE_ENCRYPTION_KEYS_FILE=keys sluice unseal",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, log, err := serviceSettings(p)
			if err != nil {
				return err
			}
			pool, err := db.Open(settings.DatabaseURL, "sluice-unseal", 1)
			if err != nil {
				return err
			}
			defer pool.Close()
			if err := db.CheckSchema(ctx, pool); err != nil {
				return err
			}
			if err := keyring.Unseal(ctx, catalog.DB{Pool: pool, Keys: seal.Keys(settings.EncryptionKeys)}, log); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "All secrets are in the clear.")
			return err
		},
	}
}
