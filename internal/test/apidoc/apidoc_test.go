package apidoc

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/tree"
)

func TestEveryExportIsDocumented(t *testing.T) {
	for _, p := range publicPackages(t) {
		assert.Empty(t, p.undocumented(), "package %s", p.Name)
	}
}

func TestEveryMainTypeHasAnExample(t *testing.T) {
	for _, p := range publicPackages(t) {
		assert.Empty(t, p.withoutExamples(), "package %s", p.Name)
	}
}

func TestGapsAreFound(t *testing.T) {
	p := readPackage(t, "testdata/gaps")
	assert.ElementsMatch(t, []string{"the package", "Second", "Options.Width", "Bare", "NewBare", "Shown.Close", "Source.Read"}, p.undocumented())
	assert.ElementsMatch(t, []string{"Bare", "Source"}, p.withoutExamples())
}

type publicPackage struct {
	*doc.Package
	// calls holds the names of the functions that its tests call.
	calls map[string]bool
}

func publicPackages(t *testing.T) (packages []publicPackage) {
	root := tree.Path(t, ".")
	require.NoError(t, filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return err
		case dir != root && (strings.HasPrefix(entry.Name(), ".") || slices.Contains([]string{"internal", "testdata", "examples", "cmd"}, entry.Name())):
			return filepath.SkipDir
		}
		if p := readPackage(t, dir); p.Package != nil {
			packages = append(packages, p)
		}
		return nil
	}))
	require.NotEmpty(t, packages)
	return packages
}

// readPackage returns the zero value for a directory with no Go files.
func readPackage(t *testing.T, dir string) (p publicPackage) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	require.NoError(t, err)
	if len(paths) == 0 {
		return p
	}
	positions, files := token.NewFileSet(), make([]*ast.File, len(paths))
	p.calls = map[string]bool{}
	for i, path := range paths {
		files[i], err = parser.ParseFile(positions, path, nil, parser.ParseComments)
		require.NoError(t, err)
		ast.Inspect(files[i], func(n ast.Node) bool {
			if call, ok := n.(*ast.CallExpr); ok {
				if name, ok := call.Fun.(*ast.Ident); ok {
					p.calls[name.Name] = true
				}
			}
			return true
		})
	}
	p.Package, err = doc.NewFromFiles(positions, files, dir)
	require.NoError(t, err)
	return p
}

// undocumented lists the names that no comment of their declaration mentions. One comment may so cover several
// constants, or several fields.
func (p publicPackage) undocumented() (names []string) {
	want := func(prefix, name, comments string) {
		if token.IsExported(name) && !regexp.MustCompile(`\b`+name+`\b`).MatchString(comments) {
			names = append(names, prefix+name)
		}
	}
	values, funcs := slices.Concat(p.Consts, p.Vars), p.Funcs
	for _, typ := range p.Types {
		values, funcs = slices.Concat(values, typ.Consts, typ.Vars), slices.Concat(funcs, typ.Funcs)
		want("", typ.Name, typ.Doc)
		for _, method := range typ.Methods {
			want(typ.Name+".", method.Name, method.Doc)
		}
		for _, member := range members(typ) {
			want(typ.Name+".", member, typ.Doc+commentsIn(typ.Decl))
		}
	}
	for _, f := range funcs {
		want("", f.Name, f.Doc)
	}
	for _, group := range values {
		for _, name := range group.Names {
			want("", name, group.Doc+commentsIn(group.Decl))
		}
	}
	if !strings.HasPrefix(p.Doc, "Package "+p.Name+" ") {
		names = append(names, "the package")
	}
	return names
}

func commentsIn(decl ast.Node) (text string) {
	ast.Inspect(decl, func(n ast.Node) bool {
		if group, ok := n.(*ast.CommentGroup); ok {
			text += group.Text()
		}
		return true
	})
	return text
}

// members returns a struct's exported fields, or an interface's methods.
func members(typ *doc.Type) (names []string) {
	var list []*ast.Field
	switch shape := shapeOf(typ).(type) {
	case *ast.StructType:
		list = shape.Fields.List
	case *ast.InterfaceType:
		list = shape.Methods.List
	}
	for _, field := range list {
		for _, name := range field.Names {
			names = append(names, name.Name)
		}
	}
	return names
}

func shapeOf(typ *doc.Type) ast.Expr { return typ.Decl.Specs[0].(*ast.TypeSpec).Type }

// withoutExamples lists the main types that have no Example that runs: one with its output, or, if it needs a GPU,
// one that a test calls.
func (p publicPackage) withoutExamples() (names []string) {
	runs := func(e *doc.Example) bool { return e.Output != "" || p.calls["Example"+e.Name] }
	for _, typ := range p.Types {
		if isMain(typ) && !slices.ContainsFunc(typ.Examples, runs) {
			names = append(names, typ.Name)
		}
	}
	return names
}

// isMain is true of interfaces, and of structs that hide their fields, must be closed or are errors.
func isMain(typ *doc.Type) bool {
	switch shapeOf(typ).(type) {
	case *ast.InterfaceType:
		return true
	case *ast.StructType:
		return len(members(typ)) == 0 ||
			slices.ContainsFunc(typ.Methods, func(m *doc.Func) bool { return m.Name == "Close" || m.Name == "Error" })
	}
	return false
}
