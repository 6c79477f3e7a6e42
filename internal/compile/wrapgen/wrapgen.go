// Package wrapgen writes Go source that embeds object code and gives each of its kernels a typed method.
package wrapgen

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"go/format"
	"go/token"
	"io/fs"
	"regexp"
	"slices"
	"text/template"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/object/signature"
)

// Options say where the generated file will live.
type Options struct {
	Package string
	// Prefix goes into every package-level name, so that several generated files can share a package.
	Prefix string
	// Embed is the path of the object code from the generated file, with forward slashes.
	Embed string
}

//go:embed wrappers.tmpl
var templateText string

// A file is what the template is given.
type file struct {
	Options
	Source           string
	Type, Load, Code string
	Methods          []method
	*goTypes
}

type method struct {
	Name, Signature string
	// LookUp is the name that Program.Kernel takes, on either kind of device.
	LookUp string
	// Optional means that some architectures lack the kernel.
	Optional, Untyped bool
	Params            []param
}

type param struct{ Name, Type string }

// Generate returns the formatted source. The same arguments always give the same bytes.
func Generate(code *object.Code, opts Options) ([]byte, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	names := newScope()
	f := file{Options: opts, Source: code.Name, goTypes: newGoTypes(opts.Prefix, names)}
	f.Type = names.claim(opts.Prefix + "Kernels")
	f.Load, f.Code = names.claim("Load"+f.Type), names.claim("codeOf"+f.Type)
	if err := f.addMethods(code); err != nil {
		return nil, err
	}

	var text bytes.Buffer
	t, err := template.New("").Funcs(template.FuncMap{"comment": comment}).Parse(templateText)
	if err == nil {
		err = t.Execute(&text, f)
	}
	if err != nil {
		return nil, fmt.Errorf("write the wrappers: %w", err)
	}
	return format.Source(text.Bytes())
}

// embeddable leaves out what go:embed would take for a pattern, and what a module's files cannot be called.
var embeddable = regexp.MustCompile(`^[\pL0-9_./ +=@~,-]*[\pL0-9_]$`)

// Validate refuses options that cannot give a file that builds.
func (o Options) Validate() error {
	switch {
	case !token.IsIdentifier(o.Package) || o.Package == "_":
		return errclass.Invalid("%q cannot be the name of a Go package", o.Package)
	case o.Prefix != "" && (!token.IsIdentifier(o.Prefix) || !token.IsExported(o.Prefix)):
		return errclass.Invalid("the prefix %q must be a Go identifier that starts with a capital", o.Prefix)
	case !fs.ValidPath(o.Embed) || !embeddable.MatchString(o.Embed):
		return errclass.Invalid("go:embed cannot take the object code from %q; give it a plain name, in or below the directory of the Go file", o.Embed)
	}
	return nil
}

// A variant is a kernel as one architecture has it.
type variant struct {
	ctype.Kernel
	arch string
}

func (f *file) addMethods(code *object.Code) error {
	groups := groupVariants(code)
	if len(groups) == 0 {
		return errclass.Invalid("%s has no kernels to wrap; a template has none until it is instantiated", code.Name)
	}
	overloads := make(map[string]int)
	for _, group := range groups {
		overloads[group[0].Name]++
	}
	names := newScope("Program", "Close")
	for _, group := range groups {
		k := group[0]
		m := method{
			Signature: k.String(), LookUp: k.Name, Params: f.params(k.Kernel),
			Optional: len(group) < len(code.Images), Untyped: k.Untyped,
		}
		for _, other := range group[1:] {
			if other.Untyped != k.Untyped || !slices.EqualFunc(m.Params, f.params(other.Kernel), func(a, b param) bool { return a.Type == b.Type }) {
				return errclass.Invalid("no one Go method fits both %s for %s and %s for %s; give the parameters one layout, or generate each architecture apart",
					k, k.arch, other, other.arch)
			}
		}
		spelling := k.Name
		switch {
		case len(k.Aliases) > 0 && overloads[k.Name] == 1:
			m.LookUp, spelling = k.Aliases[0], k.Aliases[0]
		case overloads[k.Name] > 1:
			m.LookUp = identity(k.Kernel)
			spelling = m.LookUp
		}
		m.Name = names.claim(exported(spelling))
		f.Methods = append(f.Methods, m)
	}
	return nil
}

// groupVariants gathers each kernel from all the images, in order of name.
func groupVariants(code *object.Code) [][]variant {
	var groups [][]variant
	positions := make(map[string]int)
	for _, img := range code.Images {
		for _, k := range img.Kernels {
			id := identity(k)
			if _, ok := positions[id]; !ok {
				positions[id], groups = len(groups), append(groups, nil)
			}
			groups[positions[id]] = append(groups[positions[id]], variant{k, img.Arch})
		}
	}
	slices.SortStableFunc(groups, func(a, b []variant) int { return cmp.Compare(a[0].Name, b[0].Name) })
	return groups
}

// identity tells overloads apart. It avoids the symbol if it can, as that of a static kernel depends on the compiler.
func identity(k ctype.Kernel) string {
	if mangled := signature.FromSymbol(k.Symbol); !mangled.Untyped {
		return mangled.String()
	}
	return k.Symbol
}

func (f *file) params(k ctype.Kernel) []param {
	names := newScope("kernels", "stream", "config")
	params := make([]param, len(k.Params))
	for i, p := range k.Params {
		params[i] = param{names.claim(local(p.Name, i)), f.parameter(p.Type)}
	}
	return params
}
