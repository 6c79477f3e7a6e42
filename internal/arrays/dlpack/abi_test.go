package dlpack

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/abitest"
)

func TestStructsMatchTheHeader(t *testing.T) {
	prefixes := append(abitest.Toolkits(), "/usr", "/usr/local")
	i := slices.IndexFunc(prefixes, func(prefix string) bool {
		_, err := os.Stat(filepath.Join(prefix, "include/dlpack/dlpack.h"))
		return err == nil
	})
	if i < 0 {
		t.Skip("needs include/dlpack/dlpack.h in a prefix of GOCUDA_TEST_TOOLKITS")
	}
	var source strings.Builder
	source.WriteString("#include <stddef.h>\n#include <dlpack/dlpack.h>\n")
	check := func(expression string, want any) {
		fmt.Fprintf(&source, "static_assert(%s == %d, %[1]q);\n", expression, want)
	}
	for _, s := range []struct {
		ours          any
		name, members string
	}{
		{Device{}, "DLDevice", "device_type device_id"},
		{dataType{}, "DLDataType", "code bits lanes"},
		{tensor{}, "DLTensor", "data device ndim dtype shape strides byte_offset"},
		{versioned{}, "DLManagedTensorVersioned", "version.major version.minor manager_ctx deleter flags dl_tensor"},
		{legacy{}, "DLManagedTensor", "dl_tensor manager_ctx deleter"},
	} {
		ours := reflect.TypeOf(s.ours)
		check("sizeof("+s.name+")", ours.Size())
		for i, member := range strings.Fields(s.members) {
			check(fmt.Sprintf("offsetof(%s, %s)", s.name, member), ours.Field(i).Offset)
			check(fmt.Sprintf("sizeof(%s{}.%s)", s.name, member), ours.Field(i).Type.Size())
		}
	}
	for name, value := range map[string]int{
		"kDLCPU": CPU, "kDLCUDA": CUDA, "kDLCUDAHost": CUDAHost, "kDLCUDAManaged": CUDAManaged,
		"kDLInt": codeInt, "kDLUInt": codeUint, "kDLFloat": codeFloat, "kDLBfloat": codeBfloat, "kDLComplex": codeComplex, "kDLBool": codeBool,
		"DLPACK_MAJOR_VERSION": majorVersion, "DLPACK_FLAG_BITMASK_READ_ONLY": readOnlyFlag,
	} {
		check(name, value)
	}
	cmd := exec.CommandContext(t.Context(), "c++", "-fsyntax-only", "-I", filepath.Join(prefixes[i], "include"), "-x", "c++", "-")
	cmd.Stdin = strings.NewReader(source.String())
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
