//go:build cgo

package nvrtc

import (
	"cmp"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A disposition is the start of the kernel's struct sigaction.
type disposition struct {
	handler uintptr
	flags   uint32
}

func dispositions(t *testing.T) (all [32]disposition) {
	for number := 1; number < len(all); number++ {
		var action [4]uintptr
		_, _, errno := syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(number), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0)
		require.Zero(t, errno)
		const restorer = 0x04000000 // the C library's own business
		all[number] = disposition{action[0], uint32(action[1]) &^ restorer}
	}
	return all
}

// NVRTC touches the handlers only in a process's first compile, so each installation gets a new process.
func TestCompilingNeverTouchesSignalHandlers(t *testing.T) {
	const child = "GOCUDA_TEST_CHILD"
	c, err := Open(0)
	if err != nil {
		t.Skip(err)
	}
	if os.Getenv(child) == "" {
		for _, prefix := range strings.Split(cmp.Or(os.Getenv("GOCUDA_TEST_TOOLKITS"), os.Getenv("GOCUDA_PATH")), ":") {
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$", "-test.v")
			cmd.Env = append(os.Environ(), child+"=1", "GOCUDA_PATH="+prefix)
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", output)
			assert.Contains(t, string(output), "--- PASS")
		}
		return
	}
	terminations := make(chan os.Signal, 1)
	signal.Notify(terminations, syscall.SIGTERM)
	before := dispositions(t)
	compiled := make(chan error, 1)
	go func() {
		_, err := c.Compile(t.Context(), Job{Name: "k.cu", Text: "__global__ void k(int *p) { *p = 1; }", Options: []string{"-arch=sm_90"}})
		compiled <- err
	}()
	for finished := false; !finished; time.Sleep(time.Millisecond) {
		finished = len(compiled) > 0
		require.Equal(t, before, dispositions(t))
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
		<-terminations
	}
	require.NoError(t, <-compiled)
}
