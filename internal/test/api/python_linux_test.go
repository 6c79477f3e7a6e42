package api_test

import (
	"encoding/binary"
	"encoding/hex"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestHandlesWithPython(t *testing.T) {
	f := setUp(t)
	needGPU(t, f.dev)
	const found = `import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, ["torch", "cupy", "cuda.core"])))`
	if exec.Command("python3", "-c", found).Run() != nil {
		t.Skip("needs python3 with torch, CuPy and cuda.core")
	}
	pool := f.shareablePool()
	ours := f.frame(pool, 21)
	conn, theirConn := socketPair(t, "unix")
	poolFile, socket := must(pool.Export()), must(theirConn.File())
	var printed strings.Builder
	python := exec.CommandContext(t.Context(), "python3", "testdata/handles.py", hex.EncodeToString(must(pool.ExportBuffer(ours)).Data), strconv.Itoa(frameLen))
	python.Stdin, python.Stdout, python.Stderr, python.ExtraFiles = socket, &printed, &printed, []*os.File{poolFile}
	f.ok(f.s.Sync(), python.Start(), cuda.Close(poolFile, socket, theirConn))
	defer func() {
		assert.NoError(t, cuda.Close(f.dev, conn))
		assert.NoError(t, python.Wait(), &printed)
	}()

	data, control := make([]byte, 4*64+8), make([]byte, 64)
	n, controlBytes, _, _, err := conn.ReadMsgUnix(data, control)
	f.ok(err)
	require.Len(t, data, n)
	assert.Equal(t, repeat[int32](42, frameLen), read[int32](t, f.s, ours), "cuda.core wrote to our pool")

	theirFile := os.NewFile(uintptr(must(syscall.ParseUnixRights(&must(syscall.ParseSocketControlMessage(control[:controlBytes]))[0]))[0]), "pool")
	theirPool := must(f.dev.ImportPool(theirFile, cuda.DeviceMemory))
	pooled := must(theirPool.ImportBuffer(cuda.MemoryHandle{Data: data[:64]}, cuda.Int32, frameLen))
	plain := must(f.dev.ImportMemory(cuda.MemoryHandle{Data: data[64:128]}, cuda.Int32, frameLen))
	tensor := must(f.dev.ImportMemory(cuda.MemoryHandle{Data: data[128:192], Offset: int(binary.LittleEndian.Uint64(data[256:]))}, cuda.Int32, frameLen))
	f.ok(theirFile.Close(), f.s.Wait(must(f.dev.ImportEvent(data[192:256]))))
	assert.Equal(t, repeat[int32](33, frameLen), read[int32](t, f.s, tensor), "PyTorch's memory, after its event")
	assert.Equal(t, repeat[int32](11, frameLen), read[int32](t, f.s, pooled), "cuda.core's pool")
	assert.Equal(t, repeat[int32](22, frameLen), read[int32](t, f.s, plain), "CuPy's memory")
	f.ok(f.s.Fill(tensor, 44))
}
