// Package interop tests package cuda with the real array types of gonum, gorgonia and Arrow.
// It is a module of its own, so that users do not depend on them.
package interop
