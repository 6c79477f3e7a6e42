package object

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/errclass"
)

func TestSelect(t *testing.T) {
	for _, c := range []struct {
		has  string
		card int
		want string
	}{
		{"sm_80 sm_86 sm_90 compute_80", 86, "sm_86"},
		{"sm_80 sm_86 sm_90 compute_89", 89, "sm_86"},
		{"sm_86 compute_75", 80, "compute_75"},
		{"sm_80 sm_90 compute_80 compute_90", 120, "compute_90"},
		{"sm_90 sm_90a", 90, "sm_90a"},
		{"sm_100a sm_100f sm_100", 103, "sm_100f"},
		{"compute_100f compute_90", 103, "compute_100f"},
		{"compute_100f compute_90a compute_80", 120, "compute_80"},
		{"sm_87 sm_80", 89, "sm_80"},
		{"fatbin compute_80 sm_80", 90, "fatbin"},
		{"fatbin sm_90", 90, "sm_90"},
		{"sm_80 compute_100", 90, ""},
		{"sm_100a", 103, ""},
		{"ltoir", 90, ""},
		{"", 90, ""},
	} {
		code := new(Code)
		for name := range strings.FieldsSeq(c.has) {
			img := Image{Format: Format(name), Data: []byte(name)}
			if prefix, _, ok := strings.Cut(name, "_"); ok {
				img.Format, img.Arch = map[string]Format{"sm": Cubin, "compute": PTX}[prefix], name
			}
			code.Images = append(code.Images, img)
		}
		for range 2 {
			got, err := code.Select(c.card/10, c.card%10)
			assert.Equal(t, c.want, string(got.Data), "%s on %d", c.has, c.card)
			if c.want == "" {
				require.ErrorIs(t, err, errclass.ErrNotSupported)
			}
			slices.Reverse(code.Images)
		}
	}
}

func TestSelectSaysWhatThereIs(t *testing.T) {
	_, err := sample(t).Select(7, 5)
	require.EqualError(t, err, "fill.cu has no image for compute capability 7.5: it has sm_90 cubin, compute_80 ptx; "+
		"compile it for sm_75, or include PTX for that or an older architecture")
}
