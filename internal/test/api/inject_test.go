//go:build linux && cgo

package api_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/sys/locate"
	"github.com/gocudacore/cuda/internal/test/inject"
	"github.com/gocudacore/cuda/internal/test/tree"
)

// driverInterfaces has each interface that a back end implements, but for those that only others embed.
var driverInterfaces = []reflect.Type{
	reflect.TypeFor[driver.Context](), reflect.TypeFor[driver.Stream](), reflect.TypeFor[driver.Event](),
	reflect.TypeFor[driver.Module](), reflect.TypeFor[driver.Function](), reflect.TypeFor[driver.Executable](),
	reflect.TypeFor[driver.Watcher](),
	reflect.TypeFor[driver.Fragment](), reflect.TypeFor[driver.Pooler](), reflect.TypeFor[driver.Pool](),
	reflect.TypeFor[driver.ImportedPool](), reflect.TypeFor[driver.Fencer](), reflect.TypeFor[driver.Fences](),
	reflect.TypeFor[driver.Idler](), reflect.TypeFor[driver.Reserver](), reflect.TypeFor[driver.Region](),
	reflect.TypeFor[driver.Handles](), reflect.TypeFor[driver.Migrator](), reflect.TypeFor[driver.Batcher](),
	reflect.TypeFor[driver.MultiGPU](), reflect.TypeFor[driver.Configurer](), reflect.TypeFor[driver.TensorMapper](),
	reflect.TypeFor[driver.Texturer](), reflect.TypeFor[driver.Array](), reflect.TypeFor[driver.Binding](),
	reflect.TypeFor[driver.TunableFunction](), reflect.TypeFor[driver.ClusterCounter](), reflect.TypeFor[driver.Splitter](),
	reflect.TypeFor[driver.LaunchRecorder](),
}

func TestInjectionKnowsEveryInterfaceOfTheDriver(t *testing.T) {
	files := must(filepath.Glob(filepath.Join(tree.Path(t, "internal/driver"), "*.go")))
	known, declared := []string{"Enqueuer", "FaultLocator", "Importer", "Op", "Gated", "Releaser"}, []string{}
	for _, each := range driverInterfaces {
		known = append(known, each.Name())
	}
	for _, file := range files {
		for node := range ast.Preorder(must(parser.ParseFile(token.NewFileSet(), file, nil, 0))) {
			if spec, ok := node.(*ast.TypeSpec); ok {
				if _, ok := spec.Type.(*ast.InterfaceType); ok {
					declared = append(declared, spec.Name.Name)
				}
			}
		}
	}
	assert.ElementsMatch(t, declared, known, "wrap the new interface in internal/test/inject, and list it here")
}

func TestInjectedFailuresOfTheCPUBackEnd(t *testing.T) {
	sweepScenarios(t, rig{})
}

func TestInjectedFailuresOfTheGPUBackEnd(t *testing.T) {
	r := gpuRig(t)
	reached, _ := sweepScenarios(t, r)
	var methods []string
	for _, each := range driverInterfaces {
		for i := range each.NumMethod() {
			methods = append(methods, each.Name()+"."+each.Method(i).Name)
		}
	}
	r.assertReached(t, methods, reached, "MultiGPU.CanAccess MultiGPU.EnableAccess MultiGPU.Sibling MultiGPU.CopyAcross Pool.SetAccess")
}

func TestInjectedFailuresOfLibcuda(t *testing.T) {
	r := gpuRig(t)
	if r.libcuda = true; !inSweep() {
		r.driver = must(inject.BuildInterposer(t.TempDir(), r.driver))
	}
	reached, functions := sweepScenarios(t, r)
	// A sweep keeps the context.
	givingBack := strings.Fields("cuDevicePrimaryCtxRelease cuDevicePrimaryCtxGetState cuCtxGetId cuGreenCtxDestroy")
	functions = slices.DeleteFunc(functions, func(name string) bool { return slices.Contains(givingBack, name) })
	r.assertReached(t, functions, reached, "cuDeviceCanAccessPeer cuCtxEnablePeerAccess cuMemcpyPeerAsync")
}

// A rig is what the scenarios run on. The zero value is the CPU device.
type rig struct {
	gpus   int
	driver string
	// hollow GPUs compute nothing, so results are not checked.
	hollow bool
	// libcuda has failures injected under the back end, and not above it.
	libcuda bool
}

// gpuRig is the default device if that is a GPU, and otherwise the hollow driver.
func gpuRig(t *testing.T) rig {
	if inSweep() {
		return rig{gpus: must(cuda.Count()), hollow: os.Getenv("GOCUDA_TEST_HOLLOW") == "true"}
	}
	if dev := testDevice(t); !dev.IsCPU() {
		return rig{gpus: must(cuda.Count()), driver: must(locate.Driver()).Path()}
	}
	needNVRTC(t)
	headers := tree.Path(t, "internal/driver/gpu")
	return rig{gpus: 2, hollow: true, driver: must(inject.BuildHollowDriver(t.TempDir(), headers))}
}

func inSweep() bool { return os.Getenv("GOCUDA_TEST_CHILD") != "" }

// sweepScenarios gives each scenario a process, where nothing else has goroutines, files or a started driver.
// It returns the calls that they reached, and the driver's functions. Both are nil unless all ran.
func sweepScenarios(t *testing.T, r rig) (reached, functions []string) {
	var mu sync.Mutex
	var outputs []string
	suited := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return s.needsGPUs > r.gpus })
	t.Run("all", func(t *testing.T) {
		for _, s := range suited {
			t.Run(s.name, func(t *testing.T) {
				if inSweep() {
					newSweep(t, r, s).run()
					return
				}
				t.Parallel()
				const exitAtOnce = "GORACE=atexit_sleep_ms=0"
				output := childOutput(t, "GOCUDA_DRIVER="+r.driver, fmt.Sprint("GOCUDA_TEST_HOLLOW=", r.hollow), exitAtOnce)
				mu.Lock()
				defer mu.Unlock()
				outputs = append(outputs, output)
			})
		}
	})
	words := func(label string) (found []string) {
		for _, line := range regexp.MustCompile(`(?m)^`+label+`: \[(.*)\]$`).FindAllStringSubmatch(strings.Join(outputs, "\n"), -1) {
			found = append(found, strings.Fields(line[1])...)
		}
		return found
	}
	if inSweep() {
		return nil, nil
	}
	t.Logf("%d failures in %d scenarios", len(words("injected")), len(outputs))
	if len(outputs) < len(suited) {
		return nil, nil
	}
	return words("reached"), slices.Compact(slices.Sorted(slices.Values(words("functions"))))
}

func (r rig) assertReached(t *testing.T, all, reached []string, needTwoGPUs string) {
	if reached == nil {
		return
	}
	if r.gpus < 2 {
		reached = append(reached, strings.Fields(needTwoGPUs)...)
	}
	require.NotEmpty(t, all)
	assert.Empty(t, slices.DeleteFunc(all, func(name string) bool { return slices.Contains(reached, name) }), "no scenario reaches these")
}
