package walk

import (
	"math/rand/v2"
	"slices"

	"github.com/gocudacore/cuda/internal/test/objects"
)

// An operation is one step of the walk: a few calls, and what they mean for the model.
type operation struct {
	name   string
	weight int
	run    func(*walker)
	// build is set if the operation can also go in a graph or a branch.
	build builder
}

// Operations up to this weight are costly: most hold up the whole GPU.
const costlyWeight = 100

func allOperations(kinds []objects.Kind) []operation {
	call := func(name string, weight int, run func(*walker)) operation { return operation{name, weight, run, nil} }
	work := func(name string, weight int, build builder) operation {
		return operation{name, weight, func(w *walker) { w.enqueue(build(w, scope{})) }, build}
	}
	return append([]operation{
		call("allocate", 8000, (*walker).allocate),
		call("allocate slow memory", 60, (*walker).allocateSlowMemory),
		call("grow", 10, (*walker).grow),
		call("download", 9000, (*walker).download),
		call("upload", 3000, (*walker).upload),
		call("launch on Go slices", 1500, (*walker).launchOnSlices),
		call("launch on foreign array", 1500, (*walker).launchOnForeign),
		call("WithHost", 1500, (*walker).withHost),
		call("large round trip", 30, (*walker).largeRoundTrip),
		call("DLPack round trip", 300, (*walker).dlpackRoundTrip),
		work("launch", 18000, (*walker).mix),
		call("launch repeatedly", 3000, (*walker).launchRepeatedly),
		work("launch on views", 4000, (*walker).mixViews),
		work("launch slow kernel", 3000, (*walker).dawdle),
		work("fill", 4000, (*walker).fill),
		work("copy", 7000, (*walker).copyView),
		work("copy by a temporary", 4000, (*walker).copyByTemporary),
		call("copy by a texture array", 30, (*walker).copyByTextureArray),
		call("read a global", 500, (*walker).readGlobal),
		call("Prefetch", 300, (*walker).prefetch),
		work("CopyBatch", 1000, (*walker).copyBatch),
		work("array.Add", 1000, (*walker).add),
		work("host function", 600, (*walker).hostFunction),
		work("Native", 1000, (*walker).native),
		work("Parallel", 1500, (*walker).parallel),
		work("If or Switch", 300, (*walker).choice),
		work("While", 150, (*walker).loop),
		call("Capture", 700, (*walker).capture),
		work("LaunchGraph", 5000, (*walker).launchGraph),
		call("launch shared graph", 1000, (*walker).launchSharedGraph),
		call("Update", 400, (*walker).update),
		call("define graph", 300, (*walker).define),
		call("edit graph", 1000, (*walker).edit),
		call("graph memory", 20, (*walker).graphMemory),
		call("event node", 200, (*walker).eventNode),
		call("new stream", 1500, (*walker).newStream),
		call("stream for a request", 1500, (*walker).request),
		call("event", 2000, (*walker).event),
		call("wait with deadline", 2000, (*walker).waitWithDeadline),
		call("ask", 1000, (*walker).ask),
		call("lend to a Peer", 200, (*walker).lend),
		call("close under a reader", 300, (*walker).closeUnderReader),
		call("close in use", 2500, (*walker).closeInUse),
		call("close shared", 30, (*walker).closeShared),
		call("trim", 10, (*walker).trim),
		call("close Device", 4, (*walker).closeDevice),
	}, makeOperations(kinds)...)
}

// A menu picks operations by weight.
type menu struct {
	operations []operation
	// sums holds the total weight up to and including each.
	sums     []int
	builders []builder
}

func newMenu(opts Options, kinds []objects.Kind) (m menu) {
	sum := 0
	for _, op := range allOperations(kinds) {
		if opts.leavesOut(op.name) {
			continue
		}
		if m.operations = append(m.operations, op); op.build != nil {
			m.builders = append(m.builders, op.build)
		}
		if op.weight <= costlyWeight {
			op.weight *= max(opts.Haste, 1)
		}
		sum += op.weight
		m.sums = append(m.sums, sum)
	}
	return m
}

func (m *menu) pick(r *rand.Rand) int {
	i, _ := slices.BinarySearch(m.sums, 1+r.IntN(m.sums[len(m.sums)-1]))
	return i
}
