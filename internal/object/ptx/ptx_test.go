package ptx

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseHandwritten(t *testing.T) {
	m, err := Parse([]byte(`/* .entry hidden() { */ .version 8.3 // }
.target texmode_independent, sm_90a
.address_size 64
.file 1 "a \"{\" b.cu", 1339013327, 64118
.extern .func (.param .b32 result) vprintf(.param .b64 a, .param .b64 b);
.extern .shared .align 16 .b8 dynamic[];
.extern .global .u32 elsewhere;
.func helper();
.visible .global .attribute(.managed) .align 4 .f32 grid[0x2][3] = {{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}}, one = 1.0;
.const .v4 .u16 lanes;
.func helper() { .pragma "}"; { ret; } }
.weak .entry k(.param .u64 .ptr.global.align 16 p, .param .align 8 .b8 s[24], .param.f32 f)
.maxntid 256, 1, 1 .pragma "nounroll";
{ ret; }
.entry bare { ret; }
.section .debug_str { $L: .b8 0 }
`))
	require.NoError(t, err)
	assert.Equal(t, &Module{
		Target: "sm_90a",
		Kernels: []Kernel{
			{"k", []Variable{
				{Symbol: "p", Type: "u64", Size: 8, Pointer: true},
				{Symbol: "s", Type: "b8", Size: 24, Align: 8, Aggregate: true},
				{Symbol: "f", Type: "f32", Size: 4},
			}},
			{Symbol: "bare"},
		},
		Variables: []Variable{
			{Symbol: "grid", Type: "f32", Size: 24, Align: 4, Aggregate: true},
			{Symbol: "one", Type: "f32", Size: 4, Align: 4},
			{Symbol: "lanes", Type: "u16", Size: 8, Aggregate: true},
		},
	}, m)
}
