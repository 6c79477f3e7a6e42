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

	"_Z1kIZ4mainEUlvE_EvT_":                 "k<main::{lambda()#1}>(main::{lambda()#1})",
	"_Z4eachIZ3runiEUlfE0_EvPfT_":           "each<run::{lambda(float)#2}>(float*, run::{lambda(float)#2})",
	"_Z4eachIN2FnUt_EEvT_PS2_Pf":            "each<Fn::{unnamed type#1}>(Fn::{unnamed type#1}, Fn::{unnamed type#1}*, float*)",
	"_Z4eachIZ3topPfEN1L1MEEvT_PS3_S0_":     "each<top::L::M>(top::L::M, top::L::M*, float*)",
	"_ZZ3topPfENKUlT_PT0_E_clIifEEDaS0_S2_": "top::{lambda(auto:1, auto:2*)#1}::operator()<int, float>(int, float*)",

	// The substitutions repeat the T_ of run and the pack of runs, to mean those of the kernel.
	"_Z4eachIZ3runIiEvPT_EUliE_EvS1_S2_Pf":             "each<run<int>::{lambda(int)#1}>(run<int>::{lambda(int)#1}, run<int>::{lambda(int)#1}*, float*)",
	"_Z4manyIZ4runsIiJffEEvT_DpPT0_EUlvE_JdcEEvS1_S4_": "many<runs<int, float, float>::{lambda()#1}, double, char>(runs<int, float, float>::{lambda()#1}, double*, char*)",

	"_Z2exILi2EENSt9enable_ifIXgtT_Li1EEvE4typeEi":         "ex<2>(int)",
	"_Z2exILi2EEvPfPNSt9enable_ifIXgtT_Li1EEvE4typeE":      "ex<2>(float*, std::enable_if<(2 > 1), void>::type*)",
	"_Z1kIfTnNSt9enable_ifIXgtstT_Li2EEiE4typeELi0EEvPS1_": "k<float, 0>(float*)",
	"_Z2d5IJifEEN2enIXgtsZT_Li1EEvE4typeEDpPT_":            "d5<int, float>(int*, float*)",
	"_Z2d6IJifEEN2enIXfraasr2okIT_EE5valueEvE4typeEDpPS1_": "d6<int, float>(int*, float*)",
	"_Z2d7IiEDTcvvpldefp_fp0_EPT_S1_":                      "d7<int>(int*, int)",

	// The suffix of a clone hides the parameters, but not the name. So does T::in::size.
	"_Z1ki.part.0": "k",
	"_Z2b1I1QLi2EEN2enIXlesrNT_2inE4sizeT0_EvE4typeEPS2_PKS2_1VIS2_Li2EEPS9_S7_": "b1<Q, 2>",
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

// One kernel returns an enable_if of various conditions, each of which numbers the parameters' substitutions differently.
func TestParseConditions(t *testing.T) {
	for condition, mangled := range map[string]string{
		"ok<T>::value from NVRTC":                   "Xsr2okIT_EE5valueEvE4typeEPS2_PKS2_1VIS2_Li2EEPS9_S7_",
		"ok<T>::value from g++":                     "Xsr2okIT_E5valueEvE4typeEPS3_PKS3_1VIS3_Li2EEPSB_S9_",
		"n::ok<T>::value from NVRTC":                "Xsr1n2okIT_EE5valueEvE4typeEPS2_PKS2_1VIS2_Li2EEPS9_S7_",
		"n::ok<T>::value from g++":                  "XsrN1n2okIT_EE5valueEvE4typeEPS4_PKS4_1VIS4_Li2EEPSC_SA_",
		"ok_v<T> from NVRTC":                        "L_Z4ok_vEvE4typeEPT_PKS4_1VIS4_Li2EEPS9_S7_",
		"ok<T>::value || ok_v<T> from g++":          "Xoosr2okIT_E5value4ok_vIS3_EEvE4typeEPS3_PKS3_1VIS3_Li2EEPSB_S9_",
		"sizeof(T) == 1 && !is_same<T, int>::value": "XaaeqstT_Li1Entsr4cuda3std3__47is_sameIS2_iEE5valueEvE4typeEPS2_PKS2_1VIS2_Li2EEPS9_S7_",
		"T::size % 2 == 0":                          "XeqrmsrT_4sizeLi2ELi0EEvE4typeEPS2_PKS2_1VIS2_Li2EEPS9_S7_",
		"okf<T>()":                                  "Xcl3okfIT_EEEvE4typeEPS2_PKS2_1VIS2_Li2EEPS9_S7_",
		"N ? alignof(T) > 0 : false":                "XquT0_gtatT_Li0ELb0EEvE4typeEPS2_PKS2_1VIS2_Li2EEPS9_S7_",
		"(int)sizeof(T) > -N":                       "XgtcvistT_ngT0_EvE4typeEPS2_PKS2_1VIS2_Li2EEPS9_S7_",
	} {
		got, ok := Parse("_Z1kI1QLi2EEN2enI" + mangled)
		require.True(t, ok, condition)
		assert.Equal(t, "k<Q, 2>(Q*, const Q*, V<Q, 2>, V<Q, 2>*, const Q*)", spell(got), condition)
	}
}

func TestParseGivesUp(t *testing.T) {
	for _, symbol := range []string{"", "saxpy", "_Z", "_Z9short", "_ZN1aplEi", "_ZN1a1b", "_Z1kIT_Ev", "_ZTV1a", "_Z" + strings.Repeat("Z", 1000)} {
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

// costly makes symbols that invite work which grows as the square of n, or as a power.
var costly = map[string]func(n int) string{
	// Each lambda takes two of the one before.
	"closures": func(n int) string {
		symbol := "_Z1kNUlvE_1aE"
		for i := range n {
			symbol += "NUl" + earlier(2*i) + earlier(2*i) + "E_1aE"
		}
		return symbol
	},
	"nested closures": func(n int) string {
		return "_Z1k60000" + strings.Repeat("x", 60000) + strings.Repeat(strings.Repeat("Ul", 50)+"S_"+strings.Repeat("E_", 50), n/10)
	},
	"bound substitutions": func(n int) string {
		symbol := "_Z1kIiEv1aIT_E"
		for i := range n {
			symbol += earlier(1) + "I" + earlier(3+i) + earlier(3+i) + "E"
		}
		return symbol
	},
	"nested expansions": func(n int) string {
		return "_Z1kIJicEEv" + strings.Repeat("Dp1aIT_", n) + strings.Repeat("E", n)
	},
	"empty expansions": func(n int) string {
		return "_Z1kIJEEvDp1aI" + strings.Repeat("i", n) + "T_E" + strings.Repeat(earlier(4), n)
	},
	"members": func(n int) string {
		return "_Z1k1cIX" + strings.Repeat("sr1aIX", n) + "Li1E" + strings.Repeat("EE1b", n) + "EE"
	},
	"operators": func(n int) string { return "_Z1k1cIX" + strings.Repeat("qu", n) },
}

func TestCostlySymbols(t *testing.T) {
	for name, build := range costly {
		t.Run(name, func(t *testing.T) {
			for n := 1; n < 3000; n += 1 + n/4 {
				symbol := build(n)
				fuzztest.Bounded(t, len(symbol), func() { Parse(symbol) })
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	f.Add(costly["closures"](4))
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
