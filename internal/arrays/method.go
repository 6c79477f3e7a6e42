package arrays

import "reflect"

// A getter is a method with no argument and one result. It is looked up as getterOf(t.MethodByName("Constant")),
// because a name that is not a constant makes the linker keep every method of the user's program.
type getter struct {
	fn     reflect.Value
	result reflect.Type // nil if there is no such method
}

func getterOf(m reflect.Method, found bool) getter {
	if !found || m.Type.NumIn() != 1 || m.Type.NumOut() != 1 {
		return getter{}
	}
	return getter{fn: m.Func, result: m.Type.Out(0)}
}

// firstGetter returns the first whose result suits, or the zero getter.
func firstGetter(suits func(reflect.Type) bool, getters ...getter) getter {
	for _, g := range getters {
		if g.returns(suits) {
			return g
		}
	}
	return getter{}
}

func (g getter) exists() bool { return g.result != nil }

func (g getter) returns(suits func(reflect.Type) bool) bool { return g.exists() && suits(g.result) }

func (g getter) call(v reflect.Value) reflect.Value { return g.fn.Call([]reflect.Value{v})[0] }

func isUnsigned(t reflect.Type) bool { return t.Kind() >= reflect.Uint && t.Kind() <= reflect.Uintptr }
func isInteger(t reflect.Type) bool  { return t.Kind() >= reflect.Int && t.Kind() <= reflect.Uintptr }
func isSlice(t reflect.Type) bool    { return t.Kind() == reflect.Slice }
func isInts(t reflect.Type) bool     { return isSlice(t) && isInteger(t.Elem()) }

// hasField reports whether t is a struct with such a field.
func hasField(t reflect.Type, name string, suits func(reflect.Type) bool) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	f, ok := t.FieldByName(name)
	return ok && suits(f.Type)
}
