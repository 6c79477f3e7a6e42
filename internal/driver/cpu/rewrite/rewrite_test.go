package rewrite

import (
	"math"
	"regexp"
	"sort"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

// That the results compile and run is tested in package cpu.

var kernelCases = []struct {
	source  string
	entries []string
}{
	{"void __global__ k() {}", []string{"(*)()>(&k)"}},
	{"__global__ auto k(int a) -> decltype(void(a)) {}", []string{"(*)(int a)>(&k)"}},
	{"__global__ void k(int);", nil},
	{"__global__ void k(P<1,2> p = P<1,2>{}, int n = a < b, int (*f)(int, int) = 0) {}", []string{"(*)(P<1,2> p, int n, int (*f)(int, int))>(&k)"}},
	{"__global__ void k(int a[8>>1],\n  V<V<int>> v) {}", []string{"(*)(int a[8>>1], V<V<int>> v)>(&k)"}},
	{"[[deprecated]] __attribute__((x(1))) __global__ void __launch_bounds__(f(1), 2) k() noexcept {}", []string{"(*)()>(&k)"}},
	{`extern "C" { namespace a::b { __global__ void k() {} } } extern "C" __global__ void j() {}`, []string{"(*)()>(&k)", "(*)()>(&j)"}},
	{"template <class T, int N = int{3}, bool B = N < 4> __global__ enable_if_t<(N > 1)> k(T) {}", nil},
	{
		"template <int N> __global__ void k() {} template void k<(2 > 1)>(); template <> void k<V<2>::n>() {} extern template void k<3>();",
		[]string{"(*)()>(&k<(2 > 1)>)", "(*)()>(&k<V<2>::n>)"},
	},
	{"struct S { S() : a{1}, b{2} {} } s; __device__ S::S(int) : a{1} {} using namespace n; __global__ void k() {}", []string{"(*)()>(&k)"}},
	{`const char *s = R"(__global__ void j() {" )", *t = "\"{", c = '{'; int n = 1'0; __global__ void k() {}`, []string{"(*)()>(&k)"}},
}

func TestKernelsAreFound(t *testing.T) {
	entry := regexp.MustCompile(`describe\(static_cast<void (.*?)\);`)
	for _, c := range kernelCases {
		result, err := Translate(c.source, Options{})
		require.NoError(t, err, c.source)
		var entries []string
		for _, match := range entry.FindAllStringSubmatch(result.Text, -1) {
			entries = append(entries, match[1])
		}
		assert.Equal(t, c.entries, entries, c.source)
	}
}

var rewriteCases = map[string]string{
	"{ static __shared__ int a; extern __shared__ int u[], v[]; }": "{ static thread_local __attribute__((used)) int a; extern __thread int u[], v[]; }",
	"__shared__ extern volatile int s[];":                          "extern __thread volatile int s[];",
	"int * __shared__ p;":                                          "int static thread_local __attribute__((used)) * p;",
	"static __constant__ int c[2] = {1, 2};":                       "static __attribute__((used)) int c[2] = {1, 2};",
	"extern __device__ int d;":                                     "extern int d;",
	"__device__ V<int(int)> v;":                                    "__attribute__((used)) V<int(int)> v;",
	"__device__ bool operator<(S, S) {}":                           "bool operator<(S, S) {}",
	"inline __device__ __forceinline__ int f() {}":                 "inline int f() {}",
	"{\n#pragma unroll N\n#pragma pack(1)\n}":                      "{ #pragma pack(1) }",
	`{ asm volatile("" : "+f"(x)); }`:                              `{ __asm__ volatile("" ::: "memory") ; }`,
	`{ if (a) asm("" "exit;"); else k<T><<<1, 1>>>(x); }`:          "{ if (a) ::__gocuda::unsupported<0>() ; else ::__gocuda::unsupported<1>() ; }",
}

func TestRewrites(t *testing.T) {
	for source, want := range rewriteCases {
		result, err := Translate(source, Options{})
		require.NoError(t, err, source)
		assert.Equal(t, want, strings.Join(strings.Fields(result.Text), " "))
	}
}

func TestVariables(t *testing.T) {
	result, err := Translate("__device__ int a = other, b[size]; __managed__ struct { int field; } m; __device__ int (*f)(); __device__ int g();", Options{})
	require.NoError(t, err)
	assert.Subset(t, result.Variables, map[string]bool{"a": false, "b": false, "f": false, "m": true})
	for _, name := range []string{"other", "size", "field", "g"} {
		assert.NotContains(t, result.Variables, name)
	}
}

func TestErrorsArePlaced(t *testing.T) {
	for source, want := range map[string]string{
		"struct S { __global__ void k(); };": "must be defined in a namespace",
		"__global__ int x;":                  "must qualify a function",
		"int main() {}":                      "main is a host function",
		"__host__ void f() {}":               "f is a host function",
		"__global__ void k() { ( }":          "this '}' closes nothing",
		"namespace n {":                      "this '{' is never closed",
	} {
		_, err := Translate("# 7 \"a\\\\b.cu\" 2\nR\"(\n)\";\n"+source, Options{})
		require.ErrorContains(t, err, `a\b.cu:9: error: `, source)
		assert.ErrorContains(t, err, want)
	}
}

func TestLibraryAndDefaultDevice(t *testing.T) {
	const source = "# 1 \"lib.h\"\nvoid f() { asm(\"nop\"); }\n# 1 \"k.cu\"\nvoid g() {}"
	result, err := Translate(source, Options{DefaultDevice: true, IsLibrary: func(file string) bool { return file == "lib.h" }})
	require.NoError(t, err)
	assert.Equal(t, source, result.Text)
}

func TestLimits(t *testing.T) {
	translate := func(source string) (err error) {
		fuzztest.Bounded(t, len(source), func() { _, err = Translate(source, Options{}) })
		return err
	}
	refused := func(limit, source string) {
		t.Helper()
		var e *Error
		require.ErrorAs(t, translate(source), &e, "%.50s", source)
		assert.True(t, e.Limit)
		assert.Contains(t, e.Message, limit)
	}
	nested := func(n int) string { return strings.Repeat("namespace n {", n) + strings.Repeat("}", n) }
	require.NoError(t, translate(nested(maxNesting)))
	refused("more than 1024 deep", nested(maxNesting+1))
	refused("more than 1024 deep", nested(200_000))
	refused("digraph", "__global__ void k() <% %>")

	require.NoError(t, translate("__device__ bool a[] = {"+strings.Repeat("b < c, ", 50_000)+"};"))
	require.NoError(t, translate(strings.Repeat("__global__ void k(V<int> v) { __shared__ int s; }", 5000)))
	require.NoError(t, translate("__global__ void "+strings.Repeat("n::", 20_000)+"k() {}"))
	for _, piece := range []string{"a < ", "__forceinline__ ", "int warpSize;"} {
		refused("1024 steps a token", strings.Repeat(piece, 3000))
	}
}

func TestLimitOnSteps(t *testing.T) {
	statement := func(operators int) string { return strings.Repeat("a < ", operators) }
	past := sort.Search(2000, func(operators int) bool {
		l, err := lex(statement(operators))
		require.NoError(t, err)
		unlimited := translator{lexer: l, steps: math.MaxInt}
		require.NoError(t, unlimited.namespace(0, len(l.tokens)))
		require.NoError(t, unlimited.everywhere())
		return math.MaxInt-unlimited.steps > 1<<20+1024*len(l.tokens)
	})
	_, err := Translate(statement(past-1), Options{})
	require.NoError(t, err)
	_, err = Translate(statement(past), Options{})
	require.ErrorContains(t, err, "more than 1024 steps a token")
}

func FuzzTranslate(f *testing.F) {
	for _, c := range kernelCases {
		f.Add(c.source)
	}
	for source := range rewriteCases {
		f.Add(source)
	}
	f.Add("__device__ int f(int a) { goto end; const int *b = 0, c = 1; end:; }")
	special := regexp.MustCompile(`__|asm|<<<|pragma|warpSize`)
	f.Fuzz(func(t *testing.T, source string) {
		var result *Result
		var err error
		fuzztest.Bounded(t, len(source), func() {
			// These send every declaration and function on the first line through the repairs.
			first := []Position{{Line: 1}}
			if result, err = Translate(source, Options{Bypassed: first, MissingReturns: first, DefaultDevice: true}); err == nil {
				assert.Equal(t, strings.Count(source, "\n"), strings.Count(result.Text, "\n"), "lines must not move")
			}
			result, err = Translate(source, Options{})
		})
		if err != nil {
			var placed *Error
			require.ErrorAs(t, err, &placed)
			return
		}
		assert.Equal(t, strings.Count(source, "\n"), strings.Count(result.Text, "\n"), "lines must not move")
		if !special.MatchString(source) {
			assert.Equal(t, source, result.Text, "plain C++ must not change")
		}
	})
}
