package bystander

import (
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
)

// stuckGoroutines gives one line for each place where goroutines are in C, in a Loop or in a watched call.
func stuckGoroutines() string {
	const inner, outer = 10, 3 // the frames that are shown of a deep stack
	dump := make([]byte, 16<<20)
	counts := map[string]int{}
	for _, stack := range strings.Split(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
		if !strings.Contains(stack, "_Cfunc_") && !strings.Contains(stack, "(*Loop).run") && !strings.Contains(stack, "(*call).run") {
			continue
		}
		var names []string
		for _, line := range strings.Split(stack, "\n")[1:] {
			if end := strings.LastIndexByte(line, '('); end > 0 && line[0] != '\t' && !strings.HasPrefix(line, "created by") {
				names = append(names, path.Base(line[:end]))
			}
		}
		if len(names) > inner+outer {
			names = slices.Replace(names, inner, len(names)-outer, "...")
		}
		counts[strings.Join(names, " < ")]++
	}
	var lines []string
	for _, place := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprintf("  %d in %s", counts[place], place))
	}
	return strings.Join(lines, "\n")
}
