package ctype

// MaxMembers bounds Members for a type whose layout is listed or compared.
const MaxMembers = 1 << 20

// Innermost returns what arrays and vectors, however nested, are made of. Of any other type it is t itself.
func (t *Type) Innermost() *Type {
	for (t.Kind == Array || t.Kind == Vector) && t.Elem != nil {
		t = t.Elem
	}
	return t
}

// Members counts the fields of every struct within t, once for each element where structs or views are in an array.
// An array of numbers is one member. The count stops at MaxMembers+1.
func (t *Type) Members() int {
	if t == nil || t.Size <= 0 {
		return 0
	}
	inner := t.Innermost()
	if inner.Size <= 0 || inner.Kind != Struct && inner.Kind != View {
		return 1
	}
	each := 0
	for _, f := range inner.Fields {
		if each += f.Type.Members(); each > MaxMembers {
			break
		}
	}
	return int(min(int64(max(each, 1))*int64(min(t.Size/inner.Size, MaxMembers+1)), MaxMembers+1))
}
