package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	selector = regexp.MustCompile(`^\*?(\w+)\.([A-Z]\w*)(?:\.([A-Z]\w*))?(?:$|[({])`)
	variable = regexp.MustCompile(`\b(GOCUDA_[A-Z_]+)`)
)

func TestQualifiedNamesExist(t *testing.T) {
	pages, api := manualPages(t), publicAPI(t)
	require.True(t, api["cuda"]["Open"] && api["Stream"]["Launch"] && api["DeviceOptions"]["Logger"] && api["linalg"]["ErrSingular"])
	for _, p := range pages {
		for _, span := range p.spans() {
			names := selector.FindStringSubmatch(span)
			for i := 1; i+1 < len(names) && names[i+1] != ""; i++ {
				if members, ours := api[names[i]]; ours && !members[names[i+1]] {
					t.Errorf("%s: `%s`: %s has no %s", p.path, span, names[i], names[i+1])
				}
			}
		}
	}
}

func TestEnvironmentVariablesExist(t *testing.T) {
	pages := manualPages(t)
	var code strings.Builder
	code.WriteString(read(t, ".ci/tools"))
	for _, path := range sourceFiles(t) {
		if filepath.Ext(path) == ".go" {
			code.WriteString(read(t, path))
		}
	}
	used := map[string]bool{}
	for _, name := range captures(variable, code.String()) {
		used[name] = true
	}
	for _, p := range pages {
		for _, name := range captures(variable, read(t, p.path)) {
			assert.True(t, used[name], "%s: nothing reads %s", p.path, name)
		}
	}
}

// An api has the names in each package, and the methods and fields of each type.
type api map[string]map[string]bool

func publicAPI(t *testing.T) api {
	names := api{}
	for _, path := range sourceFiles(t) {
		if filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "internal/") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		if pkg := file.Name.Name; pkg != "main" && ast.FileExports(file) {
			ast.Inspect(file, func(node ast.Node) bool { return names.visit(pkg, node) })
		}
	}
	return names
}

func (a api) visit(pkg string, node ast.Node) (descend bool) {
	switch node := node.(type) {
	case *ast.FuncDecl:
		owner := pkg
		if node.Recv != nil {
			ast.Inspect(node.Recv.List[0].Type, func(part ast.Node) bool {
				if name, ok := part.(*ast.Ident); ok {
					owner = name.Name
				}
				return true
			})
		}
		if owner == pkg || ast.IsExported(owner) {
			a.add(owner, node.Name)
		}
	case *ast.ValueSpec:
		a.add(pkg, node.Names...)
	case *ast.TypeSpec:
		a.add(pkg, node.Name)
		ast.Inspect(node.Type, func(part ast.Node) bool {
			field, isField := part.(*ast.Field)
			if isField {
				a.add(node.Name.Name, field.Names...)
			}
			return !isField
		})
	default:
		return true
	}
	return false
}

func (a api) add(owner string, members ...*ast.Ident) {
	if a[owner] == nil {
		a[owner] = map[string]bool{}
	}
	for _, member := range members {
		a[owner][member.Name] = true
	}
}
