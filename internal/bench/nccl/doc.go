// Nccl times all-reduce through package nccl beside the same NCCL calls from C, in turn, on the same buffers and
// stream. Run it alone for one rank, or under a launcher for more.
package main
