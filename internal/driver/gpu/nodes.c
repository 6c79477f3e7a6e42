//go:build linux && cgo

#include "nodes.h"

#include <string.h>

gc_added gc_add_node(CUcontext context, CUgraph graph, const CUgraphNode *after, size_t edges, gc_node n) {
	CUgraphNodeParams p;
	memset(&p, 0, sizeof p); // the driver wants every unused byte zero
	CUstreamBatchMemOpParams operations[3];
	switch (p.type = n.type) {
	case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP: // a graphCall
		memset(operations, 0, sizeof operations);
		operations[0].writeValue.operation = operations[2].writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
		operations[1].waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32;
		operations[0].writeValue.address = n.dst;
		operations[1].waitValue.address = operations[2].writeValue.address = n.dst + 4;
		operations[0].writeValue.value = operations[1].waitValue.value = 1;
		p.memOp.ctx = context;
		p.memOp.count = 3;
		p.memOp.paramArray = operations;
		break;
	case CU_GRAPH_NODE_TYPE_MEMCPY:
		p.memcpy.copyCtx = context;
		p.memcpy.copyParams.srcMemoryType = p.memcpy.copyParams.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
		p.memcpy.copyParams.srcDevice = n.src;
		p.memcpy.copyParams.dstDevice = n.dst;
		p.memcpy.copyParams.WidthInBytes = n.count;
		p.memcpy.copyParams.Height = p.memcpy.copyParams.Depth = 1;
		break;
	case CU_GRAPH_NODE_TYPE_MEMSET:
		p.memset.dst = n.dst;
		p.memset.value = n.value;
		p.memset.elementSize = n.size;
		p.memset.width = n.count;
		p.memset.height = 1;
		p.memset.ctx = context;
		break;
	case CU_GRAPH_NODE_TYPE_GRAPH:
		p.graph.graph = n.handle;
		p.graph.ownership = n.value;
		break;
	case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
		p.eventWait.event = n.handle;
		break;
	case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
		p.eventRecord.event = n.handle;
		break;
	case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
		p.alloc.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
		p.alloc.poolProps.location = (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, n.device};
		p.alloc.bytesize = n.count;
		break;
	case CU_GRAPH_NODE_TYPE_MEM_FREE:
		p.free.dptr = n.dst;
		break;
	case CU_GRAPH_NODE_TYPE_CONDITIONAL:
		p.conditional.handle = n.handle;
		p.conditional.type = n.value;
		p.conditional.size = 1;
		p.conditional.ctx = context;
		break;
	}
	gc_added added = {0};
	added.status = gc_cuGraphAddNode(context, &added.node, graph, edges ? after : NULL, edges, &p);
	if (added.status == CUDA_SUCCESS && n.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) added.made = p.alloc.dptr;
	if (added.status == CUDA_SUCCESS && n.type == CU_GRAPH_NODE_TYPE_CONDITIONAL) added.made = p.conditional.phGraph_out[0];
	return added;
}

static void describe_kernel(CUDA_KERNEL_NODE_PARAMS *p, CUfunction function, const gc_shape *l, void **parameters,
                            const unsigned *offsets, char *arguments) {
	for (unsigned i = 0; i < offsets[0]; i++) parameters[i] = arguments + offsets[i + 1];
	p->func = function;
	p->gridDimX = l->grid[0], p->gridDimY = l->grid[1], p->gridDimZ = l->grid[2];
	p->blockDimX = l->block[0], p->blockDimY = l->block[1], p->blockDimZ = l->block[2];
	p->sharedMemBytes = l->sharedBytes;
	p->kernelParams = parameters;
}

gc_added gc_add_kernel(CUcontext context, CUgraph graph, const CUgraphNode *after, size_t edges, CUfunction function,
                       const gc_shape *l, const unsigned *offsets, char *arguments) {
	CUgraphNodeParams p;
	memset(&p, 0, sizeof p);
	p.type = CU_GRAPH_NODE_TYPE_KERNEL;
	void *parameters[offsets[0] + 1];
	describe_kernel(&p.kernel, function, l, parameters, offsets, arguments);
	gc_added added = {0};
	added.status = gc_cuGraphAddNode(context, &added.node, graph, edges ? after : NULL, edges, &p);

	gc_shape node = *l;
	node.programmatic = 0; // in a graph that belongs to an edge
	CUlaunchAttribute attributes[GC_MAX_ATTRIBUTES];
	for (unsigned i = 0, n = gc_attributes(&node, attributes); i < n && added.status == CUDA_SUCCESS; i++)
		added.status = gc_cuGraphKernelNodeSetAttribute(context, added.node, attributes[i].id, &attributes[i].value);
	return added;
}

CUresult gc_set_kernel(CUcontext context, CUgraphExec exec, CUgraphNode node, CUfunction function, const gc_shape *l,
                       const unsigned *offsets, char *arguments) {
	CUDA_KERNEL_NODE_PARAMS p = {0};
	void *parameters[offsets[0] + 1];
	describe_kernel(&p, function, l, parameters, offsets, arguments);
	return gc_cuGraphExecKernelNodeSetParams(context, exec, node, &p);
}
