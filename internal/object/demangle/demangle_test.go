package demangle

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

// The symbols come from g++ and NVRTC. Apart from their spelling, the results are those of c++filt.
var symbols = map[string]string{
	"_Z4nonev":   "none()",
	"_ZL4staty":  "stat(unsigned long long)",
	"_ZZ2opiE1n": "op::n",
	"_Z2tvIiE":   "tv<int>",

	"_ZN2ns5tableE":                 "ns::table",
	"_ZN2ns5scaleIfLi3EEEvPT_S1_":   "ns::scale<float, 3>(float*, float)",
	"_ZN12_GLOBAL__N_12anEN1a1b1SE": "an(a::b::S)",
	"_Z2fpIXadL_Z2opiEEEvv":         "fp<&op>()",
	"_Z2stPSt7complexIfES_IdE":      "st(std::complex<float>*, std::complex<double>)",
	"_Z3depI1QEvNT_4typeES1_":       "dep<Q>(Q::type, Q)",
	"_Z3negILln7ELc97EEvv":          "neg<-7, 97>()",
	"_Z4packIJEEviDpPKT_":           "pack<>(int)",
	"_Z4packIJN1a1b1SEcEEviDpPKT_":  "pack<a::b::S, char>(int, const a::b::S*, const char*)",

	"_Z2cvPVKiPKPfRiPA2_A3_fPFiiN1a1b1SEEPrS1_":                  "cv(const int*, float* const*, int&, float(*)[2][3], int(*)(int, a::b::S), float**)",
	"_Z2ttIN1a1b1VEiEvT_IT0_Li1EEPS5_":                           "tt<a::b::V, int>(a::b::V<int, 1>, a::b::V<int, 1>*)",
	"_Z3litIdLi4ELb1ELN1a1b1ME1EEvNS1_1VIT_XT0_EEEPAT0__S4_":     "lit<double, 4, true, (a::b::M)1>(a::b::V<double, 4>, double(*)[4])",
	"_Z4subsPN1a1b1SEPKS1_S1_NS0_1VIS1_Li2EEEPNS5_IS2_Li3EEES4_": "subs(a::b::S*, const a::b::S*, a::b::S, a::b::V<a::b::S, 2>, a::b::V<a::b::S*, 3>*, const a::b::S*)",
	"_Z1kN4cuda3std3__47complexIdEE":                             "k(cuda::std::complex<double>)",

	// An expression hides the parameters, but not the name.
	"_Z2exILi2EENSt9enable_ifIXgtT_Li1EEvE4typeEi": "ex<2>",
}

func spell(s Symbol) string {
	if !s.HasParams {
		return s.Name.String()
	}
	return s.Name.String() + "(" + join(s.Params) + ")"
}

func TestParse(t *testing.T) {
	for symbol, want := range symbols {
		got, ok := Parse(symbol)
		require.True(t, ok, symbol)
		assert.Equal(t, want, spell(got))
	}
}

func TestParseGivesUp(t *testing.T) {
	for _, symbol := range []string{"", "saxpy", "_Z", "_Z9short", "_ZN1aplEi", "_ZN1a1b", "_Z1kIZ4mainEUlvE_EvT_", "_Z" + strings.Repeat("Z", 1000)} {
		_, ok := Parse(symbol)
		assert.False(t, ok, symbol)
	}
	// Each parameter is a template of two of the one before.
	doubling := "_Z1k1a1b"
	for i := range 60 {
		doubling += "S_I" + earlier(i+1) + earlier(i+1) + "E"
	}
	for _, symbol := range []string{"_Z1kS5_", "_Z1kT_", "_Z1kDpi", "_Z1k" + strings.Repeat("P", 1000) + "i", doubling} {
		got, ok := Parse(symbol)
		require.True(t, ok)
		assert.Equal(t, "k", spell(got))
	}
}

// earlier spells the substitution for the i'th thing remembered, from 0.
func earlier(i int) string {
	if i == 0 {
		return "S_"
	}
	return "S" + strings.ToUpper(strconv.FormatInt(int64(i-1), 36)) + "_"
}

func TestLimits(t *testing.T) {
	params := func(symbol string) (n int) {
		fuzztest.Bounded(t, len(symbol), func() {
			s, ok := Parse(symbol)
			require.True(t, ok)
			n = len(s.Params)
			spell(s)
		})
		return n
	}
	// Each parameter points to the one before, which nests the types but not the symbol.
	chain := func(n int) string {
		symbol := "_Z1kPi"
		for i := range n - 1 {
			symbol += "P" + earlier(i)
		}
		return symbol
	}
	assert.Equal(t, maxDepth-1, params(chain(maxDepth-1)))
	assert.Zero(t, params(chain(maxDepth)))
	assert.Equal(t, 1, params("_Z1k"+strings.Repeat("P", maxDepth-1)+"i"))
	assert.Zero(t, params("_Z1k"+strings.Repeat("P", maxDepth)+"i"))
	assert.Zero(t, params("_Z1kN"+strings.Repeat("1a", 5000)+"E"))

	named := func(n int) string { return "_Z1k" + strconv.Itoa(n) + strings.Repeat("x", n) }
	assert.Equal(t, 1, params(named(64<<10-len("const "))))
	assert.Zero(t, params(named(64<<10-len("const ")+1)))

	assert.Equal(t, 4001, params("_Z1kPK6float4"+strings.Repeat("S1_", 4000)), "as many as a kernel can take")
	long := "60000" + strings.Repeat("x", 60000)
	assert.Equal(t, 1+258, params("_Z1k"+long+strings.Repeat("S_", 258)), "each repeat adds to the symbol's length too")
	assert.Zero(t, params("_Z1k"+long+strings.Repeat("S_", 259)))
	assert.Zero(t, params("_Z1k"+long+strings.Repeat("S_", 20_000)))
	assert.Equal(t, 1000, params("_Z1kIJ"+strings.Repeat("i", 1000)+"EEvDpPKT_"))
	assert.Zero(t, params("_Z1kIJ"+strings.Repeat("i", 300)+"EEv"+strings.Repeat("DpT_", 10_000)))
}

func FuzzParse(f *testing.F) {
	for symbol := range symbols {
		f.Add(symbol)
	}
	f.Fuzz(func(t *testing.T, symbol string) {
		fuzztest.Bounded(t, len(symbol), func() {
			s, ok := Parse(symbol)
			if !ok {
				require.Zero(t, s)
				return
			}
			require.LessOrEqual(t, len(spell(s)), 4*maxGrowth*len(symbol))
			// What follows a whole symbol cannot change what it is called.
			if s.HasParams {
				longer, ok := Parse(symbol + "i")
				require.True(t, ok)
				require.Equal(t, s.Name.String(), longer.Name.String())
			}
		})
	})
}
