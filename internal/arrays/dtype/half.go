package dtype

import "math"

// HalfBits rounds x to the nearest IEEE binary16, ties to even. What is too large becomes an infinity.
func HalfBits(x float64) uint16 { return narrow(x, 10) }

// BHalfBits rounds x to the nearest bfloat16, ties to even. What is too large becomes an infinity.
func BHalfBits(x float64) uint16 { return narrow(x, 7) }

// HalfValue returns the exact value of an IEEE binary16.
func HalfValue(bits uint16) float32 {
	sign, exponent, fraction := uint32(bits>>15)<<31, uint32(bits>>10&0x1f), uint32(bits&0x3ff)
	switch exponent {
	case 0:
		return math.Float32frombits(sign | math.Float32bits(float32(fraction)*0x1p-24))
	case 0x1f:
		return math.Float32frombits(sign | 0xff<<23 | fraction<<13)
	}
	return math.Float32frombits(sign | (exponent+127-15)<<23 | fraction<<13)
}

// BHalfValue returns the exact value of a bfloat16.
func BHalfValue(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }

// narrow rounds once, straight from float64, to a 16-bit format with the given number of fraction bits.
func narrow(x float64, fractionBits int) uint16 {
	bits := math.Float64bits(x)
	sign := uint16(bits>>63) << 15
	infinity := uint16(0x7fff) >> fractionBits << fractionBits
	if math.IsNaN(x) {
		return sign | infinity | 1<<(fractionBits-1)
	}
	bias := 1<<(14-fractionBits) - 1
	exponent := int(bits>>52&0x7ff) - 1023 + bias
	dropped := 52 - fractionBits
	if exponent < 1 { // subnormal
		dropped, exponent = dropped+1-exponent, 1
	}
	if dropped > 53 {
		return sign
	}
	significand := bits&(1<<52-1) | 1<<52
	kept := (significand + 1<<(dropped-1) - 1 + significand>>dropped&1) >> dropped
	// The leading one of kept, and any carry out of it, add themselves to the exponent.
	return sign | uint16(min(uint64(exponent-1)<<fractionBits+kept, uint64(infinity)))
}
