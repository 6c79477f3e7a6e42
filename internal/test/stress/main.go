// Stress puts package cuda under the loads of a busy server, on the default device. See docs/stress.md.
//
//	stress walk|waiters|fault|memory|pools|stalls|streams|functions [flags]
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/stress/walk"
	"github.com/gocudacore/cuda/internal/test/stress/watchdog"
)

// A command declares its flags, and returns what to run once they are parsed.
type command func(*flag.FlagSet) func(out io.Writer) error

var commands = map[string]command{
	"walk": walkCommand, "waiters": waitersCommand, "fault": faultCommand, "memory": memoryCommand,
	"pools": poolsCommand, "stalls": stallsCommand, "streams": streamsCommand, "functions": functionsCommand,
}

func main() {
	if err := run(os.Stdout, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
	fmt.Println("ok")
}

func run(out io.Writer, args []string) error {
	if len(args) == 0 || commands[args[0]] == nil {
		return fmt.Errorf("name one of the commands %v", slices.Sorted(maps.Keys(commands)))
	}
	flags := flag.NewFlagSet(args[0], flag.ContinueOnError)
	start := commands[args[0]](flags)
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	return start(out)
}

// watched runs f, each of whose steps must begin within a minute of the last.
func watched(f func(*watchdog.Task) error) error {
	dog := &watchdog.Dog{Patience: time.Minute}
	return dog.Run(func() error { return f(dog.NewTask()) })
}

// onDevice is watched for a command that has one Device.
func onDevice(f func(*cuda.Device, *watchdog.Task) error) error {
	return watched(func(task *watchdog.Task) error {
		task.Begin("opening the Device")
		dev, err := cuda.OpenDefault(nil)
		if err != nil {
			return err
		}
		err = f(dev, task)
		task.Begin("closing the Device")
		return errors.Join(err, dev.Close())
	})
}

// onlyFlag declares the flag that picks a command's rows.
func onlyFlag(flags *flag.FlagSet) *regexp.Regexp {
	only := regexp.MustCompile("")
	flags.TextVar(only, "only", only, "a regular expression for the rows to run")
	return only
}

func walkCommand(flags *flag.FlagSet) func(io.Writer) error {
	var opts walk.Options
	flags.Uint64Var(&opts.Seed, "seed", uint64(rand.Uint32()), "the seed of the random choices")
	flags.IntVar(&opts.Seeds, "seeds", 1, "how many walks to take, with one seed after another")
	flags.IntVar(&opts.Goroutines, "goroutines", 64, "how many walk at once")
	flags.IntVar(&opts.Operations, "operations", 1_000_000, "how many operations they do in all")
	flags.DurationVar(&opts.Limit, "limit", 0, "stop after this long, however few are done")
	flags.DurationVar(&opts.Patience, "patience", time.Minute, "how long an operation may take before it counts as hung")
	flags.IntVar(&opts.Haste, "haste", 1, "do the costly operations this many times as often, for a short walk")
	flags.Func("without", "a regular expression for the operations to leave out", func(pattern string) (err error) {
		opts.Without, err = regexp.Compile(pattern)
		return err
	})
	flags.BoolVar(&opts.NoWaits, "no-waits", false, "place no waits between streams")
	flags.BoolVar(&opts.SharedGPU, "shared", false, "other processes use the GPU, so do not check its free memory")
	return func(out io.Writer) error { return walk.Run(out, opts) }
}
