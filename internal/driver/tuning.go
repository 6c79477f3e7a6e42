package driver

// A TunableFunction is a Function with the settings that only hardware has.
type TunableFunction interface {
	Handle() uintptr
	Settings() (FunctionSettings, error)
	// SetCarveout takes a percentage, or -1 for the driver's choice.
	SetCarveout(percent int) error
	SetNonPortableClusters(allowed bool) error
	// SetClusterScheduling takes a CUclusterSchedulingPolicy.
	SetClusterScheduling(policy int) error
}

// FunctionSettings are a kernel's attributes beyond its FunctionLimits.
type FunctionSettings struct {
	ConstantBytes, PTXVersion, BinaryVersion, Carveout, ClusterScheduling int
	CachesGlobalLoads, NeedsCluster, NonPortableClusters                  bool
}

// A ClusterCounter is a Context that can run clusters.
type ClusterCounter interface {
	// ResidentClusters is how many of l's clusters run at once.
	ResidentClusters(l *Launch) (int, error)
	// LargestCluster is the most of l's blocks that one cluster can have.
	LargestCluster(l *Launch) (int, error)
}

// A Splitter is a Context whose multiprocessors can be shared out.
type Splitter interface {
	// Split opens a Context for each count, with at least that many multiprocessors, and none of the others'.
	// A last count of 0 takes those that are left. They share this one's memory, code and events.
	Split(counts []int) ([]Context, error)
}
