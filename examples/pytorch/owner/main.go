// Owner has a PyTorch process read a buffer that stays this process's own.
//
//	go run ./examples/pytorch/owner
package main

import (
	_ "embed"
	"encoding/hex"
	"log"
	"os"
	"os/exec"
	"strconv"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
)

//go:embed reader.py
var reader string

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	dev, err := cuda.Open(0, nil)
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(dev))
	s := dev.Stream()

	values := make([]float32, 1000)
	for i := range values {
		values[i] = float32(i) / 2
	}
	b, err := s.AllocExportable(cuda.Float32, len(values))
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(b))
	if err := s.Copy(b, values); err != nil {
		return err
	}
	memory, err := b.ExportMemory()
	if err != nil {
		return err
	}
	ready, readyHandle, err := s.RecordExportable()
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(ready))

	// The buffer and the event stay open until the reader has ended.
	python := exec.Command("python3", "-c", reader,
		hex.EncodeToString(memory.Data), strconv.Itoa(memory.Offset), strconv.Itoa(b.Len()), hex.EncodeToString(readyHandle))
	python.Stdout, python.Stderr = os.Stdout, os.Stderr
	return python.Run()
}
