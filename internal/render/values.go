package render

import (
	"fmt"
	"math/cmplx"
	"reflect"
	"strconv"
	"strings"
)

// Gap stands for the indices that are left out of an axis.
const Gap = -1

// Values adds a table of the elements of a slice, which is row-major over the indices other than Gap.
// With no rows it is a vector.
func (p *Page) Values(slice any, rows, columns []int) {
	elements, next := reflect.ValueOf(slice), 0
	cells := func(row int) (cells []string) {
		for _, column := range columns {
			if row == Gap || column == Gap {
				cells = append(cells, "…")
			} else {
				cells, next = append(cells, shorten(format(elements.Index(next)), 120)), next+1
			}
		}
		return cells
	}
	var headings []string
	for _, column := range columns {
		headings = append(headings, indexLabel(column))
	}
	if rows == nil {
		p.Table([][]string{headings, cells(0)}, false)
		return
	}
	table := [][]string{append([]string{""}, headings...)}
	for _, row := range rows {
		table = append(table, append([]string{indexLabel(row)}, cells(row)...))
	}
	p.Table(table, true)
}

func indexLabel(i int) string {
	if i == Gap {
		return "…"
	}
	return strconv.Itoa(i)
}

// interpretedField is what gophernotes puts before the name of an unexported field.
const interpretedField = "\U00012038"

func format(v reflect.Value) string {
	switch {
	case v.CanFloat():
		return fmt.Sprintf("%.6g", v.Float())
	case v.CanComplex():
		return strings.Trim(fmt.Sprintf("%.4g", v.Complex()), "()")
	case v.Kind() == reflect.Uintptr:
		return fmt.Sprintf("%#x", v.Uint())
	}
	return strings.ReplaceAll(fmt.Sprintf("%+v", v), interpretedField, "")
}

type half interface{ Float32() float32 }

// Numeric reports whether Numbers takes a slice of t.
func Numeric(t reflect.Type) bool { return t.Kind() != reflect.Struct && t.Kind() != reflect.Array }

// Numbers converts a slice's elements, taking the magnitude of complex ones.
func Numbers(slice any) []float64 {
	elements := reflect.ValueOf(slice)
	halves := elements.Type().Elem().Implements(reflect.TypeFor[half]())
	numbers := make([]float64, elements.Len())
	for i := range numbers {
		switch v := elements.Index(i); {
		case halves:
			numbers[i] = float64(v.Interface().(half).Float32())
		case v.CanFloat():
			numbers[i] = v.Float()
		case v.CanInt():
			numbers[i] = float64(v.Int())
		case v.CanUint():
			numbers[i] = float64(v.Uint())
		case v.CanComplex():
			numbers[i] = cmplx.Abs(v.Complex())
		case v.Bool():
			numbers[i] = 1
		}
	}
	return numbers
}
