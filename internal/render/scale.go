package render

import (
	"fmt"
	"math"
)

// A scale is a range of finite values.
type scale struct{ low, high float64 }

type tick struct {
	value float64
	label string
}

func (f *Figure) scale() scale {
	if f.Min != f.Max {
		return scale{f.Min, f.Max}
	}
	s := scale{math.Inf(1), math.Inf(-1)}
	for _, value := range f.Values {
		if finite(value) {
			s.low, s.high = min(s.low, value), max(s.high, value)
		}
	}
	if s.low > s.high {
		return scale{}
	}
	return s
}

// half is half the range, as the whole may overflow.
func (s scale) half() float64 { return s.high/2 - s.low/2 }

// fraction says how far along the scale a value is, from 0 to 1.
func (s scale) fraction(value float64) float64 {
	switch {
	case math.IsNaN(value):
		return 0
	case s.half() == 0 && finite(value):
		return 0.5
	}
	return max(0, min(1, (value/2-s.low/2)/s.half()))
}

// ticks are round values, with enough digits to tell them apart.
func (s scale) ticks() (ticks []tick) {
	step, size := roundUp(s.half()/3), max(-s.low, s.high)
	if !(step > 1e-300 && size/step < 1e14) {
		return []tick{{s.low, fmt.Sprintf("%.6g", s.low)}}
	}
	digits := max(4, int(math.Log10(size/step))+2)
	for i := math.Ceil(s.low / step); i*step <= s.high && len(ticks) < 8; i++ {
		value := i * step
		if value == 0 {
			value = 0 // not -0
		}
		ticks = append(ticks, tick{value, fmt.Sprintf("%.*g", digits, value)})
	}
	return ticks
}

// indexTicks are round indices, no more than about most of them.
func indexTicks(extent int, most float64) (ticks []int) {
	step := int(min(float64(extent), max(1, roundUp(float64(extent)/max(1, most)))))
	for i := range (extent-1)/step + 1 {
		ticks = append(ticks, i*step)
	}
	return ticks
}

// roundUp gives the next 1, 2 or 5 times a power of ten.
func roundUp(x float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(x)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= x {
			return factor * power
		}
	}
	return 10 * power
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
