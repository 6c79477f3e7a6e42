package nccl_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/nccl"
)

var launcherVariable = regexp.MustCompile(`^(SLURM|OMPI|PMIX?|MPI|MV2|MASTER|TORCHELASTIC|LOCAL|GOCUDA_NCCL)_`)

func configFrom(t *testing.T, variables string) (cfg nccl.Config, err error) {
	t.Run("environment", func(t *testing.T) {
		for _, variable := range os.Environ() {
			if name, _, _ := strings.Cut(variable, "="); launcherVariable.MatchString(name) {
				t.Setenv(name, "")
			}
		}
		for variable := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		cfg, err = nccl.FromEnvironment()
	})
	return cfg, err
}

const (
	mpirun   = " OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=1 PMIX_NAMESPACE=77 "
	srun     = " SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1 SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_STEP_NUM_NODES=2 "
	torchrun = " RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 MASTER_ADDR=head MASTER_PORT=29500 "
)

func TestFromEnvironment(t *testing.T) {
	for variables, address := range map[string]string{
		mpirun + "OMPI_COMM_WORLD_LOCAL_SIZE=8":                                  `127\.0\.0\.1:2\d{4}`,
		mpirun + "OMPI_COMM_WORLD_LOCAL_SIZE=4":                                  ``,
		mpirun + "OMPI_COMM_WORLD_LOCAL_SIZE=8 GOCUDA_NCCL_ADDR=a:1":             `a:1`,
		mpirun + "MASTER_ADDR=fd00::1":                                           `\[fd00::1\]:2\d{4}`,
		mpirun + "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 SLURM_LOCALID=0":         ``,
		"PMI_RANK=5 PMI_SIZE=8 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=8":              `127\.0\.0\.1:2\d{4}`,
		srun + "SLURM_STEP_NODELIST=r[1-2]n[03,09],login":                        `r1n03:2\d{4}`,
		srun + "SLURM_STEP_NODELIST=gpu-a,gpu-[1-2] PMI_RANK=5 PMI_SIZE=8":       `gpu-a:2\d{4}`,
		srun + "SLURM_STEP_NODELIST=n[7":                                         `n7:2\d{4}`,
		srun + "SLURM_STEP_NUM_NODES=1":                                          `127\.0\.0\.1:2\d{4}`,
		torchrun:                                                                 `head:29500`,
		torchrun + "TORCHELASTIC_RUN_ID=x SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2": `head:29501`,
	} {
		cfg, err := configFrom(t, variables+" GOCUDA_NCCL_SECRET=hush")
		require.NoError(t, err, variables)
		assert.Regexp(t, "^"+address+"$", cfg.Address, variables)
		assert.Equal(t, nccl.Config{Rank: 5, Size: 8, LocalRank: 1, Address: cfg.Address, Secret: "hush", Job: cfg.Job}, cfg, variables)
		assert.NotContains(t, fmt.Sprintf("%v %+v", cfg, &cfg), "hush")
	}
	for _, variables := range []string{"", "SLURM_PROCID=0 SLURM_NTASKS=8", "RANK=3"} {
		cfg, err := configFrom(t, variables)
		require.NoError(t, err)
		assert.Equal(t, nccl.Config{Size: 1}, cfg)
	}
	for variable, text := range map[string]string{"RANK=x": `RANK is "x"`, "RANK=8": "less than WORLD_SIZE", "LOCAL_RANK=-1": "LOCAL_RANK is"} {
		_, err := configFrom(t, torchrun+variable)
		refused(t, cuda.ErrInvalid, text, err)
	}
}

func TestJobsGetTheirOwnPorts(t *testing.T) {
	address := func(variables string) string {
		cfg, err := configFrom(t, srun+"SLURM_STEP_NODELIST=n1 "+variables)
		require.NoError(t, err)
		return cfg.Address
	}
	assert.Equal(t, address(""), address("SLURM_PROCID=0 SLURM_LOCALID=0"))
	assert.NotEqual(t, address(""), address("SLURM_STEP_ID=1"))
}
