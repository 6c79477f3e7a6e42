package nccl_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
	"github.com/gocudacore/cuda/nccl"
)

// FuzzFromEnvironment takes the launchers' variables, separated by spaces. Nothing is opened.
func FuzzFromEnvironment(f *testing.F) {
	for _, variables := range []string{mpirun + "OMPI_COMM_WORLD_LOCAL_SIZE=8", srun + "SLURM_STEP_NODELIST=r[1-2]n[03-05,09],login", torchrun + "TORCHELASTIC_RUN_ID=a MASTER_PORT=65535"} {
		f.Add(variables)
	}
	f.Fuzz(func(t *testing.T, variables string) {
		for _, name := range []string{"RANK", "WORLD_SIZE"} {
			t.Setenv(name, "")
		}
		var kept []string
		for variable := range strings.FieldsSeq(strings.ReplaceAll(variables, "\x00", "")) {
			if name, _, _ := strings.Cut(variable, "="); launcherVariable.MatchString(name) || name == "RANK" || name == "WORLD_SIZE" {
				kept = append(kept, variable)
			}
		}
		var cfg nccl.Config
		var err error
		if fuzztest.Bounded(t, len(variables), func() { cfg, err = configFrom(t, strings.Join(kept, " ")) }); err != nil {
			require.ErrorIs(t, err, cuda.ErrInvalid)
			require.Regexp(t, `[A-Z]{4}\w* is `, err.Error(), "it names the variable")
			require.Zero(t, cfg)
			return
		}
		require.True(t, cfg.Rank >= 0 && cfg.Rank < cfg.Size && cfg.LocalRank >= 0, cfg)
		if cfg.Address != "" && !strings.Contains(variables, "GOCUDA_NCCL_ADDR") {
			port, err := strconv.ParseUint(cfg.Address[strings.LastIndex(cfg.Address, ":")+1:], 10, 16)
			require.NoError(t, err)
			require.NotZero(t, port)
		}
	})
}
