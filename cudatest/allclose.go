package cudatest

import (
	"fmt"
	"math"
	"math/cmplx"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/arrays/dtype"
)

const mismatchesShown = 8

// AllClose fails the test, without stopping it, unless |got-want| <= tolerance*(1+|want|) for every element.
// Structs are compared by field, integers and booleans exactly, NaN matches only NaN, and an infinity only itself.
//
// Each of want and got is any array that a launch accepts, read in row-major order after the work enqueued
// on s. They need the same number of elements but not the same type, so a float64 reference can judge float32 or
// half-precision results.
func AllClose(t testing.TB, s *cuda.Stream, want, got any, tolerance float64) {
	t.Helper()
	if !(tolerance >= 0) {
		t.Fatalf("cudatest: AllClose needs a tolerance of zero or more, but got %v", tolerance)
		return
	}
	wanted, err := elements(s, want)
	if err != nil {
		t.Fatalf("cudatest: AllClose cannot read want: %v", err)
		return
	}
	found, err := elements(s, got)
	if err != nil {
		t.Fatalf("cudatest: AllClose cannot read got: %v", err)
		return
	}
	if wanted.Len() != found.Len() {
		t.Errorf("cudatest: want %d elements, got %d", wanted.Len(), found.Len())
		return
	}

	var lines []string
	differing := 0
	for i := range wanted.Len() {
		m := compare(wanted.Index(i), found.Index(i), tolerance)
		if m == nil {
			continue
		}
		if differing++; differing <= mismatchesShown {
			lines = append(lines, fmt.Sprintf("%s%s: want %v, got %v%s", position(i, got, want), m.path, m.want, m.got, m.remark))
		}
	}
	if differing > mismatchesShown {
		lines = append(lines, fmt.Sprintf("and %d more", differing-mismatchesShown))
	}
	if differing > 0 {
		t.Errorf("cudatest: %d of %d elements differ (tolerance %g):\n%s", differing, wanted.Len(), tolerance, strings.Join(lines, "\n"))
	}
}

// A mismatch is the first place where two elements differ.
type mismatch struct {
	path      string // within the element
	want, got any
	remark    string
}

func compare(want, got reflect.Value, tolerance float64) *mismatch {
	switch {
	case want.Kind() == reflect.Struct && got.Kind() == reflect.Struct:
		wantFields, gotFields := namedFields(want.Type()), namedFields(got.Type())
		if len(wantFields) != len(gotFields) {
			break
		}
		for i, field := range wantFields {
			if m := compare(want.Field(field), got.Field(gotFields[i]), tolerance); m != nil {
				m.path = "." + want.Type().Field(field).Name + m.path
				return m
			}
		}
		return nil
	case want.Kind() == reflect.Array && got.Kind() == reflect.Array && want.Len() == got.Len():
		for i := range want.Len() {
			if m := compare(want.Index(i), got.Index(i), tolerance); m != nil {
				m.path = fmt.Sprintf("[%d]%s", i, m.path)
				return m
			}
		}
		return nil
	}

	w, wantOK := numberOf(want)
	g, gotOK := numberOf(got)
	switch {
	case !wantOK || !gotOK:
		return &mismatch{want: want.Type(), got: got.Type(), remark: " (these types cannot be compared)"}
	case w.integer && g.integer:
		if w.bits == g.bits && (real(w.value) < 0) == (real(g.value) < 0) {
			return nil
		}
		return &mismatch{want: want, got: got}
	case near(w.value, g.value, tolerance):
		return nil
	}
	m := &mismatch{want: w, got: g}
	if distance := cmplx.Abs(g.value - w.value); distance <= math.MaxFloat64 {
		m.remark = fmt.Sprintf(" (off by %.3g)", distance)
	}
	return m
}

func near(want, got complex128, tolerance float64) bool {
	// Parts that are not finite must be the same, and then count for nothing.
	w, g := [2]float64{real(want), imag(want)}, [2]float64{real(got), imag(got)}
	for i := range w {
		if math.Abs(w[i]) <= math.MaxFloat64 && math.Abs(g[i]) <= math.MaxFloat64 {
			continue
		}
		if w[i] != g[i] && (!math.IsNaN(w[i]) || !math.IsNaN(g[i])) {
			return false
		}
		w[i], g[i] = 0, 0
	}
	return math.Hypot(g[0]-w[0], g[1]-w[1]) <= tolerance*(1+math.Hypot(w[0], w[1]))
}

// A number is any scalar element.
type number struct {
	value     complex128
	precision int // 32 or 64 bits a part, for printing
	integer   bool
	bits      uint64 // an integer's exact value
}

func numberOf(v reflect.Value) (number, bool) {
	switch {
	case v.Kind() == reflect.Bool && v.Bool():
		return number{value: 1, precision: 64, integer: true, bits: 1}, true
	case v.Kind() == reflect.Bool:
		return number{precision: 64, integer: true}, true
	case v.CanInt():
		return number{value: complex(float64(v.Int()), 0), precision: 64, integer: true, bits: uint64(v.Int())}, true
	case v.Type() == dtype.Float16.GoType():
		return number{value: complex(float64(dtype.HalfValue(uint16(v.Uint()))), 0), precision: 32}, true
	case v.Type() == dtype.BFloat16.GoType():
		return number{value: complex(float64(dtype.BHalfValue(uint16(v.Uint()))), 0), precision: 32}, true
	case v.CanUint():
		return number{value: complex(float64(v.Uint()), 0), precision: 64, integer: true, bits: v.Uint()}, true
	case v.CanFloat():
		return number{value: complex(v.Float(), 0), precision: v.Type().Bits()}, true
	case v.CanComplex():
		return number{value: v.Complex(), precision: v.Type().Bits() / 2}, true
	}
	return number{}, false
}

func (n number) String() string {
	if imag(n.value) == 0 {
		return strconv.FormatFloat(real(n.value), 'g', -1, n.precision)
	}
	return strconv.FormatComplex(n.value, 'g', -1, 2*n.precision)
}

// elements returns an array as a flat slice.
func elements(s *cuda.Stream, array any) (reflect.Value, error) {
	if v := reflect.ValueOf(array); v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Slice {
		// The slice may be pinned or managed memory that enqueued work is still writing.
		if s != nil {
			return v, s.Sync()
		}
		return v, nil
	}
	flat, err := s.Download(array)
	return reflect.ValueOf(flat), err
}

// namedFields lists the fields that are not padding.
func namedFields(t reflect.Type) []int {
	var fields []int
	for i := range t.NumField() {
		if t.Field(i).Name != "_" {
			fields = append(fields, i)
		}
	}
	return fields
}

// position spells a flat index in the shape of the first array that has several axes.
func position(flat int, arrays ...any) string {
	for _, array := range arrays {
		shaped, ok := array.(interface{ Shape() []int })
		if !ok || len(shaped.Shape()) < 2 {
			continue
		}
		shape, text := shaped.Shape(), ""
		for axis := len(shape) - 1; axis >= 0; axis-- {
			text = fmt.Sprintf("[%d]%s", flat%shape[axis], text)
			flat /= shape[axis]
		}
		return text
	}
	return fmt.Sprintf("[%d]", flat)
}
