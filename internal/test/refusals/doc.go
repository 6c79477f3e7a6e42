// Package refusals has tests only. They call every export of the public packages: with nil, zero and closed objects,
// and with valid ones beside a kernel that waits for a flag.
package refusals
