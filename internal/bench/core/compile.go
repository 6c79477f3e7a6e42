//go:build linux && cgo

package main

import (
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/gocudacore/cuda"
)

const childArgument = "compile-once"

func warmCompiles() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	fmt.Println("source to Kernel, warm cache, in three new processes")
	for range 3 {
		child := exec.Command(self, childArgument)
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		if err := child.Run(); err != nil {
			return err
		}
	}
	return nil
}

// timeWarmCompile includes finding the compiler, which a hit needs for its key.
func timeWarmCompile(dev *cuda.Device) error {
	start := time.Now()
	program, err := dev.Compile(source, nil)
	if err != nil {
		return err
	}
	compiled := time.Since(start)
	_, err = program.Kernel("add")
	fmt.Printf("  %v, of which Compile %v\n", time.Since(start), compiled)
	return err
}
