// Package source turns CUDA C++, as users supply it, into one self-contained unit. A compiler that sees only
// the unit cannot read a file that the cache key missed.
package source

import (
	"cmp"
	_ "embed"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/compile/diskcache"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
)

// DefaultName is the file name of a source that was given none.
const DefaultName = "kernel.cu"

// ViewHeader is the include name of the header that declares gocuda::view.
const ViewHeader = "gocuda/view.h"

// Limits on a Unit. Links between directories can make the search for headers endless.
const (
	maxBytes   = 64 << 20 // of the source and its headers together
	maxHeaders = 1 << 13
	maxGuesses = 1 << 20 // at the headers that macros name
	maxNesting = 1 << 15 // of brackets
)

//go:embed include/gocuda/view.h
var viewHeader string

// A Unit is a validated Source in UTF-8 with LF line ends. Headers holds every header of the user's that it can
// reach, each under a clean relative name (see fs.ValidPath) that the include directives were rewritten to use.
// Line numbers are unchanged. Preparing a Unit's Source again gives the same Unit.
type Unit struct {
	// Source.IncludeDirs are absolute. They are empty, except for directories of NVIDIA's own headers, unless Open is set.
	object.Source
	// PreIncludes name the headers to include before the first line of Text.
	PreIncludes []string
	// External names the included headers that are not the user's, in order of name.
	External []string
	// Open means that a macro names some header, so a compiler may ask for one that Headers lacks. A compiler that is
	// then given IncludeDirs must not cache the result.
	Open bool
	// MacroWords, when Open is set, are the words in macros that could name a header.
	MacroWords []string
	// Aliases are further headers, for the names in macros that are not clean, such as "../a.h". Each includes one of Headers.
	Aliases map[string]string
}

// Prepare validates and normalises src, and reads the headers that it includes. Errors are ErrInvalid.
// It also looks for the headers named in more, which is how to add one that a compiler asked for.
func Prepare(src object.Source, more ...string) (*Unit, error) { return PrepareFS(src, nil, more...) }

// PrepareFS is Prepare with a file system that is searched after src.Headers and before src.IncludeDirs.
func PrepareFS(src object.Source, fsys fs.FS, more ...string) (*Unit, error) {
	u := &Unit{Source: src, Aliases: map[string]string{}}
	u.Name = cmp.Or(u.Name, DefaultName)
	if err := validate(&u.Source); err != nil {
		return nil, err
	}
	u.Instantiate, u.Defines = slices.Clone(u.Instantiate), maps.Clone(u.Defines)
	if len(u.Text) > maxBytes {
		return nil, errclass.Invalid("%s has %d bytes, which is more than %d MiB; pass large tables in a Buffer", u.Name, len(u.Text), maxBytes>>20)
	}
	var err error
	if u.Text, err = Normalize(u.Name, u.Text); err != nil {
		return nil, err
	}
	if err := checkNesting(u.Name, u.Text); err != nil {
		return nil, err
	}
	if strings.TrimSpace(u.Text) == "" {
		return nil, errclass.Invalid("%s is empty: pass the text of a CUDA C++ source", u.Name)
	}
	if err := u.takeFileFlags(); err != nil {
		return nil, err
	}
	if err := fold(u, fsys, more); err != nil {
		return nil, err
	}
	if u.Mentions("gocuda::") || u.Mentions("namespace gocuda") || slices.Contains(u.External, ViewHeader) {
		if _, ok := u.Headers[ViewHeader]; !ok {
			u.Headers[ViewHeader] = viewHeader
		}
		u.External = slices.DeleteFunc(u.External, func(name string) bool { return name == ViewHeader })
		u.PreIncludes = slices.Insert(u.PreIncludes, 0, ViewHeader)
	}
	return u, nil
}

// Key digests everything in u, and whatever else decides a compiler's output.
func (u *Unit) Key(others ...string) diskcache.Key {
	var switches []string
	if u.FastMath {
		switches = append(switches, "fast math")
	}
	if u.Relocatable {
		switches = append(switches, "relocatable")
	}
	return diskcache.NewKey(others, []string{u.Name, u.Text}, switches, u.Instantiate, u.Flags, u.IncludeDirs,
		sortedPairs(u.Defines), sortedPairs(u.Headers), sortedPairs(u.Aliases))
}

// Mentions says whether text occurs anywhere in u.
func (u *Unit) Mentions(text string) bool {
	has := func(s string) bool { return strings.Contains(s, text) }
	return has(u.Text) || slices.ContainsFunc(u.Instantiate, has) || slices.ContainsFunc(u.Flags, has) ||
		slices.ContainsFunc(sortedPairs(u.Defines), has) || slices.ContainsFunc(sortedPairs(u.Headers), has)
}

// PreIncludeFlag starts each entry of a Unit's Flags that repeats one of its PreIncludes.
const PreIncludeFlag = "--pre-include="

// takeFileFlags moves the options that name headers to where fold sees them.
func (u *Unit) takeFileFlags() error {
	flags := u.Flags
	u.Flags, u.IncludeDirs = nil, slices.Clone(u.IncludeDirs)
	for i := 0; i < len(flags); i++ {
		name, value := splitFlag(flags[i])
		isDir := name == "-I" || name == "--include-path"
		if !isDir && name != "-include" && name != "--pre-include" {
			u.Flags = append(u.Flags, flags[i])
			continue
		}
		if value == "" {
			if i++; i == len(flags) {
				return errclass.Invalid("the option %s needs a value", name)
			}
			value = flags[i]
		}
		if isDir {
			u.IncludeDirs = append(u.IncludeDirs, value)
		} else {
			u.PreIncludes = append(u.PreIncludes, value)
		}
	}
	return nil
}

// FlagName returns an option without its value.
func FlagName(flag string) string {
	name, _ := splitFlag(flag)
	return name
}

func splitFlag(flag string) (name, value string) {
	flag = strings.TrimSpace(flag)
	if rest, ok := strings.CutPrefix(flag, "-I"); ok {
		return "-I", strings.TrimLeft(rest, "= ")
	}
	if i := strings.IndexAny(flag, "= "); i >= 0 {
		return flag[:i], strings.TrimSpace(flag[i+1:])
	}
	return flag, ""
}

func sortedPairs(m map[string]string) []string {
	pairs := make([]string, 0, 2*len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		pairs = append(pairs, key, m[key])
	}
	return pairs
}
