package compile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gocudacore/cuda/internal/compile/nvrtc"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// Diagnostics picks the errors and warnings out of a log of NVRTC, ptxas or the linker.
func Diagnostics(log string) []errclass.Diagnostic {
	// Compiled here, so that a program that never fails does not pay for them at start-up.
	placed := regexp.MustCompile(`^(.+?)\((\d+)\): (?:catastrophic |internal )?(error|warning)(?: #[\w-]+)?: (.*)`)
	unplaced := regexp.MustCompile(`(?i)^(?:ptxas\b.*?|nvrtc: |nvlink |command-line )?(error|fatal|warning)[^:]{0,12}: (.*)`)
	var found []errclass.Diagnostic
	lines := strings.Split(log, "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, "  ") {
			continue // It quotes the source, or goes on with a message.
		}
		if m := placed.FindStringSubmatch(line); m != nil {
			d := errclass.Diagnostic{File: m[1], Severity: m[3], Message: m[4]}
			d.Line, _ = strconv.Atoi(m[2]) // 0 if absurdly large.
			d.SourceLine, d.Column = quotedSource(lines[i+1:])
			found = append(found, d)
		} else if m := unplaced.FindStringSubmatch(line); m != nil {
			found = append(found, errclass.Diagnostic{Severity: strings.Replace(strings.ToLower(m[1]), "fatal", "error", 1), Message: m[2]})
		}
	}
	return found
}

// quotedSource finds the line that a message shows above a caret, both indented by two spaces.
func quotedSource(lines []string) (text string, column int) {
	for i, line := range lines {
		if !strings.HasPrefix(line, "  ") {
			break
		}
		if i > 0 && strings.TrimSpace(line) == "^" {
			return strings.TrimPrefix(lines[i-1], "  "), max(0, strings.Index(line, "^")-1)
		}
	}
	return "", 0
}

func (j job) explain(log string, c *nvrtc.Compiler) *errclass.CompileError {
	return &errclass.CompileError{Log: log, Diagnostics: Diagnostics(log), Hint: j.hint(log, c)}
}

var hostHeaders = []string{"iostream", "vector", "string", "map", "memory", "chrono", "random", "fstream", "sstream", "thread", "stdexcept", "unistd.h"}

func (j job) hint(log string, c *nvrtc.Compiler) string {
	header := missingHeader(log)
	switch advice := locate.HeaderAdvice(header, c.Version/1000); {
	case advice != "":
		return fmt.Sprintf("%s is one of NVIDIA's headers, and was not found for %s: %s", header, c, advice)
	case slices.Contains(hostHeaders, header):
		return fmt.Sprintf("<%s> is for host code, and only device code is compiled: remove it, or put the host code under #ifndef __CUDACC_RTC__", header)
	case header != "":
		return fmt.Sprintf("supply %s through Headers, HeaderFS or IncludeDirs; the working directory is not searched", header)
	case strings.Contains(log, "host functions are not allowed") || strings.Contains(log, "host variables are not allowed"):
		return "only device code is compiled: mark it __device__, or put the host code under #ifndef __CUDACC_RTC__"
	case strings.Contains(log, "unrecognized token") && strings.ContainsAny(log, "\u00a0\u200b‘’“”–−"):
		return "the source holds a typographic space, quote or dash, as text pasted from a document does: retype it in ASCII"
	case strings.Contains(log, "Unresolved extern"):
		return "for code that is defined in another source, set Relocatable and join the two with Link"
	case j.target.arch == 0 && (strings.Contains(log, "is undefined") || strings.Contains(log, "no instance of") || strings.Contains(log, "#error")):
		return fmt.Sprintf("with no Arch this was compiled for compute_%d; if it uses a feature of newer GPUs, set Arch", c.Archs[0])
	}
	return ""
}

// missingHeader returns the header that a log says could not be opened, if any.
func missingHeader(log string) string {
	_, rest, _ := strings.Cut(log, ` open source file "`)
	name, _, _ := strings.Cut(rest, `"`)
	return name
}

// withoutNoise drops the warnings that the user can do nothing about: that libcu++ defines again the limits that a
// stand-in defined, and that old GPUs are old.
func withoutNoise(log string) string {
	if log == "" {
		return ""
	}
	var kept []string
	for message := range strings.SplitSeq(log, "\n\n") {
		if strings.HasPrefix(message, "nvrtc: warning: Architectures prior to") {
			_, message, _ = strings.Cut(message, "\n")
		}
		first, _, _ := strings.Cut(message, "\n")
		where, earlier, _ := strings.Cut(first, "warning #47-D: ")
		isOurs := strings.Contains(where, "/cuda/std/") && isStandIn(strings.TrimSuffix(earlier[strings.LastIndex(earlier, " ")+1:], ")"))
		if !isOurs && !strings.HasPrefix(message, "Remark: The warnings can be suppressed") && strings.TrimSpace(message) != "" {
			kept = append(kept, strings.TrimRight(message, "\n")+"\n")
		}
	}
	return strings.Join(kept, "\n")
}
