package refusals

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"

	"github.com/stretchr/testify/assert"

	"github.com/gocudacore/cuda"
)

// exporterVariable makes the test binary run exportHandles. The driver imports only other processes' handles.
const exporterVariable = "GOCUDA_TEST_EXPORTER"

type handles struct {
	Memory cuda.MemoryHandle
	Event  []byte
}

// exportHandles prints handles, which are valid until its input ends.
func exportHandles() {
	dev := must(cuda.OpenDefault(nil))
	s := dev.Stream()
	_, event, err := s.RecordExportable()
	memory := must(must(s.AllocExportable(cuda.Float32, 4)).ExportMemory())
	must(0, s.Sync())
	must(0, json.NewEncoder(os.Stdout).Encode(handles{memory, must(event, err)}))
	must(io.Copy(io.Discard, os.Stdin))
	must(0, dev.Close())
}

// foreignHandles returns those of a process that lasts as long as the test.
func (w *world) foreignHandles() handles {
	if w.dev.IsCPU() {
		panic(cuda.ErrNotSupported)
	}
	if w.foreign == nil {
		cmd := exec.Command(os.Args[0])
		cmd.Env, cmd.Stderr = append(os.Environ(), exporterVariable+"=1"), os.Stderr
		input, output := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
		must(0, cmd.Start())
		w.t.Cleanup(func() {
			assert.NoError(w.t, input.Close())
			assert.NoError(w.t, cmd.Wait())
		})
		must(0, json.NewDecoder(output).Decode(&w.foreign))
	}
	return *w.foreign
}
