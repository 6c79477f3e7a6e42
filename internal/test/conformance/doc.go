// Package conformance has only tests. They run kernels of many kinds through the public API on every device
// present, and compare the results with references written in Go and with each other.
package conformance
