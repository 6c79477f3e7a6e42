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

	"_Z3twoIJicEJfdEEvDp4pairIT_T0_E": "two<int, char, float, double>(pair<int, float>, pair<char, double>)",
	"_Z9transposeIfEv4spanIT_E":       "transpose<float>(span<float>)",
	"_Z1kDhDF16_DF16bDn":              "k(_Float16, _Float16, __bf16, nullptr_t)",

	"_Z2exILi2EENSt9enable_ifIXgtT_Li1EEvE4typeEi":         "ex<2>(int)",
	"_Z2exILi2EEvPfPNSt9enable_ifIXgtT_Li1EEvE4typeE":      "ex<2>(float*, std::enable_if<((2)>(1)), void>::type*)",
	"_Z1kIfTnNSt9enable_ifIXgtstT_Li2EEiE4typeELi0EEvPS1_": "k<float, 0>(float*)",
	"_Z1kIZ4mainEUlvE_EvT_":                                "k<main::{lambda()#1}>(main::{lambda()#1})",
	"_Z4eachIZ3runiEUlfE0_EvPfT_":                          "each<run::{lambda(float)#2}>(float*, run::{lambda(float)#2})",
	"_ZN1aplEi":                                            "a::operator+(int)",

	// The suffix of a clone hides the parameters, but not the name.
	"_Z1ki.part.0": "k",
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

// The substitution "ST_" looks like a template parameter, after which each of the others could double the tree.
func TestParseManySubstitutions(t *testing.T) {
	got, ok := Parse("_ZN7cutlass13device_kernelINS_4gemm13GemmUniversalIJNS1_13CollectiveMmaIJN4cute5tupleIJNS4_9TiledCopyINS4_9Copy_AtomINS4_13SM" +
		"90_TMA_LOADENS4_1CILi16EEEEENS4_6LayoutINS5_IJNS5_IJSA_NS9_ILi8EEEEEENS5_IJNS9_ILi2EEENS9_ILi32EEEEEEEEENS5_IJNS5_IJNS9_ILi1E" +
		"EESA_EEENS5_IJSG_NS9_ILi4EEEEEEEEEEESE_EENS4_14ComposedLayoutINS4_7SwizzleILi3ELi16ELi3EEENS9_ILi0EEESO_EESO_NS4_8identityEEE" +
		"ENS5_IJNS6_INS7_IS8_SG_EENSC_INS5_IJNS5_IJSG_SD_EEENS5_IJSF_NS9_ILi64EEEEEEEEENS5_IJNS5_IJSJ_SG_EEENS5_IJSZ_SL_EEEEEEEESY_EEN" +
		"SQ_INSR_ILi3ELi32ELi3EEEST_S15_EES15_SV_EEENS5_IJNS6_INS7_IS8_NS9_ILi3EEEEENSC_INS5_IJNS5_IJS1A_SD_EEENS5_IJSF_NS9_ILi6EEEEEE" +
		"EEENS5_IJNS5_IJSJ_S1A_EEENS5_IJS1D_SL_EEEEEEEES1C_EENSQ_INSR_ILi3ELi3ELi3EEEST_S1J_EES1J_SV_EEEEEESW_EEEEEvNT_6ParamsE")
	require.True(t, ok)
	assert.Regexp(t, `^cutlass::device_kernel<cutlass::gemm::GemmUniversal<.*>>\(cutlass::.*>::Params\)$`, spell(got))
}

func TestParseGivesUp(t *testing.T) {
	for _, symbol := range []string{"", "saxpy", "_Z", "_Z9short", "_ZN1a1b", "_ZTV1a", "_ZGVZ2opiE1n", "_Z" + strings.Repeat("Z", 1000)} {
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
	const deepest = maxDepth - 3 // The function, its type and the int take a level each.
	assert.Equal(t, deepest, params(chain(deepest)))
	assert.Zero(t, params(chain(deepest+1)))
	assert.Equal(t, 1, params("_Z1k"+strings.Repeat("P", deepest)+"i"))
	assert.Zero(t, params("_Z1k"+strings.Repeat("P", deepest+1)+"i"))
	assert.Zero(t, params("_Z1kN"+strings.Repeat("1a", 5000)+"E"))

	named := func(n int) string { return "_Z1k" + strconv.Itoa(n) + strings.Repeat("x", n) }
	assert.Equal(t, 1, params(named(maxLength-len("_Z1k131062"))))
	assert.Zero(t, params(named(maxLength-len("_Z1k131062")+1)))

	assert.Equal(t, 4001, params("_Z1kPK6float4"+strings.Repeat("S1_", 4000)), "as many as a kernel can take")
	long := "60000" + strings.Repeat("x", 60000)
	assert.Equal(t, 1+257, params("_Z1k"+long+strings.Repeat("S_", 257)), "each repeat adds to the symbol's length too")
	assert.Zero(t, params("_Z1k"+long+strings.Repeat("S_", 258)))
	assert.Zero(t, params("_Z1k"+long+strings.Repeat("S_", 20_000)))
	assert.Equal(t, 450, params("_Z1kIJ"+strings.Repeat("i", 450)+"EEvDpPKT_"))
	assert.Zero(t, params("_Z1kIJ"+strings.Repeat("i", 300)+"EEv"+strings.Repeat("DpT_", 10_000)))
}

// doubled follows start with n parameters, each a template of two of the one before, which is substitution last.
func doubled(start string, last, n int) string {
	for i := range n {
		start += earlier(1) + "I" + earlier(last+i) + earlier(last+i) + "E"
	}
	return start
}

// costly makes symbols on which the library's work grows as the square of n, or as a power.
var costly = map[string]func(n int) string{
	"copied substitutions": func(n int) string { return doubled("_Z1kIiEv1aIT_E", 3, n) },
	"disguised parameter":  func(n int) string { return doubled("_Z1kIiEv1aI1ST_E", 4, n) },
	"visited substitutions": func(n int) string {
		return "_Z1k1aI" + strings.Repeat("i", n) + "E" + strings.Repeat("S0_", n)
	},
	"nested expansions": func(n int) string {
		var opened, params string
		for i := range n {
			param := "T" + strings.TrimPrefix(strconv.Itoa(i-1), "-1") + "_"
			opened, params = opened+"Dp1aI"+param, params+param
		}
		return "_Z1kI" + strings.Repeat("JicE", n) + "Ev" + opened + params + strings.Repeat("E", n)
	},
	"conversions":  func(n int) string { return "_Z" + strings.Repeat("N1acvT_I", n) + "i" + strings.Repeat("EE", n) },
	"a long pack":  func(n int) string { return "_Z1kIJ" + strings.Repeat("i", n) + "EEvDpPKT_" },
	"qualifiers":   func(n int) string { return "_Z1k" + strings.Repeat("K", n) + "i" },
	"local scopes": func(n int) string { return "_Z" + strings.Repeat("Z", n) + "1f" + strings.Repeat("vE1f", n) },
	"pointers":     func(n int) string { return "_Z1k" + strings.Repeat("P", n) + "i" },
}

func TestCostlySymbols(t *testing.T) {
	for name, build := range costly {
		t.Run(name, func(t *testing.T) {
			for n := 1; n < 3000; n += 1 + n/4 {
				symbol := build(n)
				// At 128 bytes for each visit, this much input is allowed what budget allows.
				fuzztest.Bounded(t, 16*len(symbol)+32<<10, func() { Parse(symbol) })
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for symbol := range symbols {
		f.Add(symbol)
	}
	for _, build := range costly {
		f.Add(build(4))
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
