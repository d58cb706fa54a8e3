package sql_test

import (
	"os"
	"testing"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestMain(m *testing.M) { os.Exit(sluicetest.Main(m)) }
