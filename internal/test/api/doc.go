// Package api tests package cuda from outside, on the device that GOCUDA_DEVICE names.
package api
