package nccl

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// Config is a process's place in a job.
type Config struct {
	// Rank is from 0 up to Size.
	Rank, Size int
	// LocalRank counts the job's processes on this host, from 0. Only OpenDevice uses it.
	LocalRank int
	// Address is the host and port where rank 0 listens, on that one interface, and where the others reach it.
	// One rank alone needs none.
	Address string
	// Secret admits a process to the job. It is never sent. Without one, whoever can reach Address can take a rank.
	Secret string
	// Job keeps apart jobs that happen to use one Address.
	Job string
}

// String leaves the secret out.
func (c Config) String() string {
	if c.Address == "" {
		return fmt.Sprintf("rank %d of %d", c.Rank, c.Size)
	}
	return fmt.Sprintf("rank %d of %d at %s", c.Rank, c.Size, c.Address)
}

// OpenDevice opens this process's GPU: number LocalRank, wrapping around where it sees fewer, as when the
// launcher shows each process only its own. If there is no GPU, or GOCUDA_DEVICE is set to anything but gpu, it is
// [cuda.OpenDefault].
func (c Config) OpenDevice(opts *cuda.DeviceOptions) (*cuda.Device, error) {
	if c.LocalRank < 0 {
		return nil, failed("OpenDevice", errclass.Invalid("LocalRank is %d, and counts from 0", c.LocalRank))
	}
	if choice := locate.ChosenDevice(); choice == "" || choice == "gpu" {
		if gpus, err := cuda.Count(); err == nil && gpus > 0 {
			dev, err := cuda.Open(c.LocalRank%gpus, opts)
			return dev, failed("OpenDevice", err)
		}
	}
	dev, err := cuda.OpenDefault(opts)
	return dev, failed("OpenDevice", err)
}

// FromEnvironment reads what torchrun, mpirun (Open MPI, MPICH, Intel MPI, MVAPICH) or srun told this process.
// Under none of them it is rank 0 of 1.
//
// Secret is GOCUDA_NCCL_SECRET. Address is the first there is of: GOCUDA_NCCL_ADDR; MASTER_ADDR; the loopback
// interface, if all ranks are on this host; the first node of srun's step. Otherwise it is left empty.
func FromEnvironment() (Config, error) {
	for _, l := range launchers {
		if os.Getenv(l.rank) != "" && os.Getenv(l.size) != "" {
			cfg, err := l.read()
			return cfg, failed("FromEnvironment", err)
		}
	}
	return Config{Size: 1}, nil
}

// A launcher names the variables that it sets.
type launcher struct {
	rank, size, localRank, localSize string
	// job are those, if set, that together tell one job from another.
	job []string
}

// launchers are innermost first: srun may start mpirun or torchrun, whose processes inherit its variables.
var launchers = []launcher{
	{"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", []string{"TORCHELASTIC_RUN_ID"}},
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE",
		[]string{"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}},
	{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE", []string{"SLURM_JOB_ID"}},
	{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", []string{"SLURM_JOB_ID"}},
	// SLURM_NTASKS would not do: a batch script has it too, and is one process.
	{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "", []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}},
}

func (l launcher) read() (cfg Config, err error) {
	number := func(name string) int {
		text := cmp.Or(os.Getenv(name), "0")
		n, parseErr := strconv.ParseUint(text, 10, 31)
		if parseErr != nil {
			err = cmp.Or(err, errclass.Invalid("%s is %q, and must be a number from 0", name, text))
		}
		return int(n)
	}
	cfg = Config{Rank: number(l.rank), Size: number(l.size), Secret: os.Getenv("GOCUDA_NCCL_SECRET")}
	if os.Getenv(l.localRank) != "" {
		cfg.LocalRank = number(l.localRank)
	} else {
		cfg.LocalRank = number("SLURM_LOCALID") // srun can set the PMI variables, but not the local ones.
	}
	for _, name := range l.job {
		cfg.Job = strings.Trim(cfg.Job+"."+os.Getenv(name), ".")
	}

	// Ports of our own choosing lie below those that the kernel hands out.
	port := 20000 + int(crc32.ChecksumIEEE([]byte(cfg.Job))%10000)
	host := os.Getenv("MASTER_ADDR")
	// Where mpirun starts its daemons with srun, the step is theirs and need not begin at rank 0's host.
	ownStep := os.Getenv("SLURM_PROCID") == os.Getenv(l.rank) && os.Getenv("SLURM_STEP_NUM_TASKS") == os.Getenv(l.size) &&
		os.Getenv("OMPI_COMM_WORLD_RANK") == "" && os.Getenv("MPI_LOCALRANKID") == ""
	switch {
	case host != "" && os.Getenv("MASTER_PORT") != "":
		if port = number("MASTER_PORT"); os.Getenv("TORCHELASTIC_RUN_ID") != "" {
			port++ // torchrun itself listens on MASTER_PORT.
		}
		if (port < 1 || port > math.MaxUint16) && os.Getenv("GOCUDA_NCCL_ADDR") == "" {
			err = cmp.Or(err, errclass.Invalid("MASTER_PORT is %s, which makes the port %d; ports are from 1 to 65535", os.Getenv("MASTER_PORT"), port))
		}
	case host != "":
	case number(l.localSize) == cfg.Size, ownStep && number("SLURM_STEP_NUM_NODES") == 1:
		host = "127.0.0.1"
	case ownStep:
		host = firstHost(os.Getenv("SLURM_STEP_NODELIST"))
	}
	if cfg.Address = os.Getenv("GOCUDA_NCCL_ADDR"); cfg.Address == "" && host != "" {
		cfg.Address = net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(port))
	}
	if err == nil && cfg.Rank >= cfg.Size {
		err = errclass.Invalid("%s is %d, and must be less than %s, which is %d", l.rank, cfg.Rank, l.size, cfg.Size)
	}
	if err != nil {
		return Config{}, err
	}
	return cfg, nil
}

// firstHost returns the first name of a Slurm host list: "r1n03" for "r[1-2]n[03-05,09],login".
func firstHost(list string) string {
	var host strings.Builder
	for {
		plain, rest, hasRanges := strings.Cut(list, "[")
		plain, _, ends := strings.Cut(plain, ",")
		if host.WriteString(plain); ends || !hasRanges {
			return host.String()
		}
		var ranges string
		ranges, list, _ = strings.Cut(rest, "]")
		host.WriteString(ranges[:strings.IndexAny(ranges+",", "-,")])
	}
}
