package source

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gocudacore/cuda/internal/object"
)

// Join makes one source of several prepared ones, for a back end that has no linker. Each keeps its name and line
// numbers, and its macros end with it. Join fails where the parts would visibly change each other's meaning;
// a name that two of them define is left for the compiler to refuse.
func Join(name string, parts []*object.Source) (*object.Source, bool) {
	all := &object.Source{Name: name, Headers: map[string]string{}, Relocatable: true}
	definition := regexp.MustCompile(`(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)`)
	definesFor := map[string]map[string]string{} // those under which each header was first included
	var text strings.Builder
	for i, part := range parts {
		if part == nil || i > 0 && !slices.Equal(meaningFlags(part), all.Flags) {
			return nil, false
		}
		for header, content := range part.Headers {
			if _, shared := all.Headers[header]; shared && header != ViewHeader &&
				(all.Headers[header] != content || !maps.Equal(definesFor[header], part.Defines)) {
				return nil, false
			}
			all.Headers[header], definesFor[header] = content, part.Defines
		}
		all.Flags = meaningFlags(part)
		all.FastMath = all.FastMath || part.FastMath
		all.Instantiate = append(all.Instantiate, part.Instantiate...)
		all.IncludeDirs = append(all.IncludeDirs, part.IncludeDirs...)

		var macros []string
		for _, macro := range slices.Sorted(maps.Keys(part.Defines)) {
			fmt.Fprintf(&text, "#define %s %s\n", macro, part.Defines[macro])
			macros = append(macros, strings.Split(macro, "(")[0])
		}
		for _, match := range definition.FindAllStringSubmatch(part.Text, -1) {
			macros = append(macros, match[1])
		}
		fmt.Fprintf(&text, "#line 1 %s\n%s\n\n", strconv.Quote(part.Name), part.Text)
		for _, macro := range macros {
			fmt.Fprintf(&text, "#undef %s\n", macro)
		}
	}
	all.Text = text.String()
	return all, true
}

// meaningFlags are those that can change what the text says, as opposed to how well it is compiled.
func meaningFlags(src *object.Source) []string {
	return slices.DeleteFunc(slices.Clone(src.Flags), func(flag string) bool {
		return !slices.ContainsFunc([]string{"-D", "-U", "--define-macro", "--undefine-macro", "-std", "--std", PreIncludeFlag, "-default-device", "--device-as-default"},
			func(prefix string) bool { return strings.HasPrefix(flag, prefix) })
	})
}
