// Adding graph nodes, in C because their parameters are a union that holds pointers.
#include "calls.h"

typedef struct {
	CUresult status;
	CUgraphNode node;
	// made is an allocation's address, or a conditional's body.
	uint64_t made;
} gc_added;

// A gc_node is any node but a kernel. Each type reads the fields that its parameters have.
typedef struct {
	int type;
	CUdeviceptr dst, src;
	size_t count;
	unsigned value, size;
	// handle is the event, child graph or conditional's handle.
	uint64_t handle;
	CUdevice device;
} gc_node;

gc_added gc_add_node(CUcontext context, CUgraph graph, const CUgraphNode *after, size_t edges, gc_node n);
gc_added gc_add_kernel(CUcontext context, CUgraph graph, const CUgraphNode *after, size_t edges, CUfunction function,
                       const gc_shape *l, const unsigned *offsets, char *arguments);
CUresult gc_set_kernel(CUcontext context, CUgraphExec exec, CUgraphNode node, CUfunction function, const gc_shape *l,
                       const unsigned *offsets, char *arguments);
