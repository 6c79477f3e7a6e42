package pack

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// MaxCount is the largest of the ints that most launches pass.
const MaxCount = math.MaxInt32

// TakesCounts reports whether every int from 0 to MaxCount fits a parameter of type t, as its own low bytes.
func TakesCounts(t *ctype.Type, size int) bool { return (size == 4 || size == 8) && isInteger(t.Kind) }

func putInt(dst []byte, t *ctype.Type, x int64) error {
	switch {
	case x < 0:
		return putInteger(dst, t, -uint64(x), true)
	case x <= MaxCount && TakesCounts(t, len(dst)):
		store(dst, uint64(x), 0)
		return nil
	}
	return putInteger(dst, t, uint64(x), false)
}

// putInteger takes sign and magnitude, which covers both int64 and uint64.
func putInteger(dst []byte, t *ctype.Type, magnitude uint64, negative bool) error {
	var below, above uint64 // the largest magnitudes on each side of zero
	all := uint64(math.MaxUint64) >> (64 - 8*min(uint(len(dst)), 8))
	switch t.Kind {
	case ctype.Int:
		below, above = all/2+1, all/2
		if len(dst) > 8 {
			below, above = all, all
		}
	case ctype.Uint:
		above = all
	case ctype.Integer:
		below, above = all/2+1, all
	case ctype.Bool:
		above = 1
	default:
		x := float64(magnitude)
		if magnitude >= 1<<53 && len(dst) < 8 {
			// Folding the lost bits into the last kept one stops a second rounding from breaking a false tie.
			x = float64(magnitude>>11|min(magnitude&0x7ff, 1)) * (1 << 11)
		}
		if negative {
			x = -x
		}
		return putFloat(dst, t, x)
	}
	switch {
	case negative && magnitude <= below:
		store(dst, -magnitude, 0xff)
	case !negative && magnitude <= above:
		store(dst, magnitude, 0)
	default:
		return errclass.Invalid("%s is out of range: %s holds %s to %d", signed(magnitude, negative), t, signed(below, below > 0), above)
	}
	return nil
}

func putFloat(dst []byte, t *ctype.Type, x float64) error {
	var bits uint64
	var rounded float32
	switch {
	case t.Kind == ctype.Float && len(dst) == 4:
		if math.Abs(x) >= 0x1p128-0x1p103 { // Go leaves the conversion of these to the platform
			rounded = float32(math.Copysign(math.Inf(1), x))
		} else {
			rounded = float32(x)
		}
		bits = uint64(math.Float32bits(rounded))
	case t.Kind == ctype.Float && len(dst) == 8:
		bits = math.Float64bits(x)
	case t.Kind == ctype.Half:
		bits = uint64(dtype.HalfBits(x))
		rounded = dtype.HalfValue(uint16(bits))
	case t.Kind == ctype.BFloat16:
		bits = uint64(dtype.BHalfBits(x))
		rounded = dtype.BHalfValue(uint16(bits))
	case t.Kind == ctype.Float:
		return errclass.Unsupported("Go has no float of %d bytes; declare the parameter double", len(dst))
	case x != math.Trunc(x):
		return errclass.Invalid("%v is not a whole number; round it, or declare the parameter float", x)
	case math.Abs(x) >= 0x1p64:
		return errclass.Invalid("%v is out of range for %s", x, t)
	default:
		return putInteger(dst, t, uint64(math.Abs(x)), x < 0)
	}
	if math.IsInf(float64(rounded), 0) && !math.IsInf(x, 0) {
		return errclass.Invalid("%v is out of range for %s, in which it would be infinite", x, t)
	}
	store(dst, bits, 0)
	return nil
}

// store writes the low bytes of bits, and fill in any past the eighth. Every CUDA platform is little-endian.
func store(dst []byte, bits uint64, fill byte) {
	switch len(dst) {
	case 4:
		binary.LittleEndian.PutUint32(dst, uint32(bits))
	case 8:
		binary.LittleEndian.PutUint64(dst, bits)
	default:
		for i := range dst {
			dst[i], bits = byte(bits), bits>>8|uint64(fill)<<56
		}
	}
}

func load(src []byte) uint64 {
	var word [8]byte
	copy(word[:], src)
	return binary.LittleEndian.Uint64(word[:])
}

func signed(magnitude uint64, negative bool) string {
	if negative {
		return fmt.Sprint("-", magnitude)
	}
	return fmt.Sprint(magnitude)
}
