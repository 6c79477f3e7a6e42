package abitest

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Mirror returns static assertions that NVIDIA's headers agree with ours, which uses their names: on the size of
// each type, the offset and size of each field, and the value of each constant. It finds those in the debugging
// information, so that none is forgotten. Only names with one of the prefixes count, and no field named pad*.
//
// The header is read once for each of the versions, as CUDA_VERSION, and an assertion is made from the first
// version that has it.
func Mirror(t *testing.T, header string, versions []int, prefixes ...string) string {
	t.Helper()
	var source strings.Builder
	seen := map[string]bool{}
	for _, version := range versions {
		fmt.Fprintf(&source, "#if CUDA_VERSION >= %d\n", version)
		for _, condition := range conditions(t, debugInformation(t, header, version), prefixes) {
			if !seen[condition] {
				seen[condition] = true
				fmt.Fprintf(&source, "_Static_assert(%s, %[1]q);\n", condition)
			}
		}
		source.WriteString("#endif\n")
	}
	require.NotEmpty(t, seen)
	return source.String()
}

func debugInformation(t *testing.T, header string, version int) *dwarf.Data {
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("no C compiler")
	}
	library := filepath.Join(t.TempDir(), "header.so")
	output, err := exec.Command("cc", "-g", "-fno-eliminate-unused-debug-types", "-shared", "-nostdlib",
		fmt.Sprint("-DCUDA_VERSION=", version), "-o", library, "-x", "c", header).CombinedOutput()
	require.NoError(t, err, "%s", output)
	file, err := elf.Open(library)
	require.NoError(t, err)
	defer file.Close()
	data, err := file.DWARF()
	require.NoError(t, err)
	return data
}

func conditions(t *testing.T, data *dwarf.Data, prefixes []string) (all []string) {
	for reader := data.Reader(); ; {
		entry, err := reader.Next()
		require.NoError(t, err)
		if entry == nil {
			return all
		}
		name, _ := entry.Val(dwarf.AttrName).(string)
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			continue
		}
		if entry.Tag == dwarf.TagEnumerator {
			all = append(all, fmt.Sprintf("%s == %d", name, entry.Val(dwarf.AttrConstValue)))
		} else if entry.Tag == dwarf.TagTypedef {
			declared, err := data.Type(entry.Offset)
			require.NoError(t, err)
			if declared.Size() < 0 {
				continue // we only point to it
			}
			all = append(all, fmt.Sprintf("sizeof(%s) == %d", name, declared.Size()))
			all = append(all, fieldConditions(name, "", 0, declared.(*dwarf.TypedefType).Type)...)
		}
	}
}

// fieldConditions leaves out the size of a nested struct with no name, of which we may declare only the start.
func fieldConditions(root, path string, offset int64, of dwarf.Type) (all []string) {
	record, ok := of.(*dwarf.StructType)
	if !ok {
		return nil
	}
	for _, field := range record.Field {
		if strings.HasPrefix(field.Name, "pad") {
			continue
		}
		inner, at := strings.Trim(path+"."+field.Name, "."), offset+field.ByteOffset
		if _, nested := field.Type.(*dwarf.StructType); nested {
			all = append(all, fieldConditions(root, inner, at, field.Type)...)
			continue
		}
		all = append(all, fmt.Sprintf("__builtin_offsetof(%s, %s) == %d && sizeof(((%[1]s *)0)->%[2]s) == %[4]d", root, inner, at, field.Type.Size()))
	}
	return all
}
