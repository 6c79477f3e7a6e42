// Package launch knows what a loaded kernel accepts: its parameters, the shapes that it can run in, and how many of
// its blocks fit on a device. It knows nothing of streams or lifetimes.
package launch

import (
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/object/signature"
)

// A Kernel is a loaded function, with the plan for packing its arguments.
type Kernel struct {
	// ID is unique in the process and above zero. A cache keeps it in place of a pointer, so the Kernel can be collected.
	ID         uint64
	Parameters []Parameter
	ArgBytes   int
	Function   driver.Function
	Limits     driver.FunctionLimits
	Signature  ctype.Kernel
	// Device describes the device that loaded the kernel, whose context is ctx.
	Device *driver.Properties
	ctx    driver.Context

	pointers []int // the offsets of the addresses among the arguments
	// sharedAllowed is the dynamic shared memory that a launch may ask for without opting in. It never falls.
	sharedAllowed atomic.Int64
	nonPortable   atomic.Bool
}

var kernelsLoaded atomic.Uint64

// Init plans the launches of a function that the source declares as declared.
func (k *Kernel) Init(ctx driver.Context, device *driver.Properties, function driver.Function, declared ctype.Kernel) {
	slots := function.Slots()
	sizes := make([]int, len(slots))
	for i, slot := range slots {
		sizes[i] = slot.Size
	}
	k.ID, k.ctx, k.Device, k.Function, k.Limits = kernelsLoaded.Add(1), ctx, device, function, function.Limits()
	k.Signature, k.Parameters = signature.Reconcile(declared, sizes), make([]Parameter, len(slots))
	for i, slot := range slots {
		if k.Parameters[i].init(k.Signature.Params[i], slot); k.Parameters[i].Class != ByValue {
			k.pointers = append(k.pointers, slot.Offset)
		}
		k.ArgBytes = max(k.ArgBytes, slot.Offset+slot.Size)
	}
	k.sharedAllowed.Store(int64(max(0, device.SharedPerBlock-k.Limits.StaticShared)))
}

// MaxShared is the most dynamic shared memory that a block can have.
func (k *Kernel) MaxShared() int { return k.Device.MaxSharedPerBlock - k.Limits.StaticShared }

// Settings returns what only a GPU's machine code has, or the defaults.
func (k *Kernel) Settings() (driver.FunctionSettings, error) {
	if f, ok := k.Function.(driver.TunableFunction); ok {
		return f.Settings()
	}
	return driver.FunctionSettings{Carveout: -1}, nil
}

// SetCarveout passes the hint on, if the back end takes it.
func (k *Kernel) SetCarveout(percent int) error {
	if percent < -1 || percent > 100 {
		return errclass.Invalid("the carveout is %d; want 0 to 100, or -1", percent)
	}
	if f, ok := k.Function.(driver.TunableFunction); ok {
		return f.SetCarveout(percent)
	}
	return nil
}

// SetNonPortableClusters allows or forbids clusters above portableCluster.
func (k *Kernel) SetNonPortableClusters(allowed bool) error {
	f, err := k.ForClusters()
	if err == nil {
		err = f.SetNonPortableClusters(allowed)
	}
	if err == nil {
		k.nonPortable.Store(allowed)
	}
	return err
}

// ForClusters returns the function, if its device has clusters.
func (k *Kernel) ForClusters() (driver.TunableFunction, error) {
	if f, ok := k.Function.(driver.TunableFunction); ok && k.Device.ClusterLaunch {
		return f, nil
	}
	return nil, k.errNoClusters()
}

func (k *Kernel) errNoClusters() error {
	return errclass.Unsupported("clusters need a GPU of compute capability 9.0, and %s has %d.%d", k.Device.Name, k.Device.Major, k.Device.Minor)
}
